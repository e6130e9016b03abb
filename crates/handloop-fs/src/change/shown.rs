//! Which lines the model has been shown. They are known by their text, since their numbers can move.

use std::collections::{BTreeMap, HashSet};

use handloop::{Status, ToolCall, ToolResult, Value};

/// The text of the lines that were shown, without their margins, by the path that they stood under.
pub(crate) type Shown = BTreeMap<String, HashSet<String>>;

pub(crate) fn by<'a>(calls: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>) -> Shown {
    let mut shown = Shown::new();
    for (call, result) in calls.filter(|(_, result)| result.status() == Status::Ok) {
        let arguments: Value = call.arguments().parse().unwrap_or_default();
        let mut path = arguments["path"].as_str().unwrap_or_default();
        match call.name() {
            "read_file" | "find_passages" | "find_fault" => {
                for line in result.text().lines() {
                    if let Some(text) = without_number(line) {
                        shown.entry(path.into()).or_default().insert(text.trim().into());
                    } else if call.name() != "read_file" && !line.is_empty() {
                        path = line;
                    }
                }
            }
            // The model knows what it wrote.
            "edit_file" => {
                let edits = arguments["edits"].as_array().into_iter().flatten();
                let written =
                    edits.filter_map(|edit| edit["new_text"].as_str()).flat_map(str::lines);
                shown
                    .entry(path.into())
                    .or_default()
                    .extend(written.map(|line| line.trim().into()));
            }
            _ => {}
        }
    }
    shown
}

/// The text of `3: text`.
pub(super) fn without_number(line: &str) -> Option<&str> {
    let (number, rest) = line.split_once(':')?;
    number.trim().parse::<u64>().ok()?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}
