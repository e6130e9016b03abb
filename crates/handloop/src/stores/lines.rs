//! Reads the JSON Lines form of a run.

use serde_json::Value;

use crate::{Record, Run, record::VERSION};

const FIRST: &[u8] = br#"{"created":"#;

/// The records, and how many bytes they take. What follows those is a torn last line.
pub(super) fn parse(bytes: &[u8]) -> Result<(Vec<Record>, usize), String> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let (mut records, mut numbers, mut used) = (Vec::new(), Vec::new(), bytes.len() - text.len());
    for (line, number) in text.split_inclusive(|byte| *byte == b'\n').zip(1_usize..) {
        if records.is_empty() {
            check_version(line).map_err(|why| format!("line {number} {why}"))?;
        }
        match serde_json::from_slice(line) {
            Ok(record) => {
                records.push(record);
                numbers.push(number);
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(why) if !why.is_data() && is_torn(line, records.is_empty()) => break,
            Err(why) => {
                // Its own line number is always 1.
                let why = why.to_string().replace(" at line 1 column ", " at column ");
                return Err(format!(
                    "line {number} is not a record that this release knows: {why}"
                ));
            }
        }
        used += line.len();
    }
    if !records.is_empty() {
        Run::fold(records.iter().cloned())
            .map_err(|(at, why)| format!("line {} {why}", numbers[at]))?;
    }
    Ok((records, used))
}

/// A newer format may differ in anything else, so this comes before all other checks.
fn check_version(line: &[u8]) -> Result<(), String> {
    let first: Value = serde_json::from_slice(line).unwrap_or_default();
    match first["created"]["version"].as_u64() {
        Some(version) if version > VERSION.into() => Err(crate::record::too_new(version)),
        _ => Ok(()),
    }
}

/// Whether a crash could have left it. Some other file must never be taken for that, and cut.
fn is_torn(line: &[u8], is_first: bool) -> bool {
    // A file system can extend a file before its data arrives, which leaves zeros.
    let written = line.split(|byte| *byte == 0).next().unwrap_or_default();
    let start = if is_first { FIRST } else { b"{" };
    let begins_well = written.starts_with(start) || start.starts_with(written);
    begins_well && !line.ends_with(b"\n") && !(is_first && written.is_empty())
}
