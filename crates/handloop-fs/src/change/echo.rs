//! Notices a change that would save the tools' own line numbers or notes as part of a file.
//!
//! Some files really have such lines. So a line counts only if it is new to the file, and is either
//! one that a tool printed or out of keeping with the file.

use std::collections::HashSet;

use super::document::Document;
use crate::{page::excerpt, seen::Seen};

/// How each note that can stand among a file's lines begins, and something that it goes on to say.
const NOTES: [(&str, &str); 6] = [
    ("[Lines ", "To continue, use `offset`"),
    ("[This is `", "`.]"),
    ("[It is not UTF-8.", "is a guess"),
    ("[More lines have changed", "than are shown.]"),
    ("[Truncated: this is the first ", " bytes."),
    ("[Shortened to save room.", "If you need the rest"),
];

pub(super) fn check(
    before: Option<&Document>,
    after: &Document,
    seen: &Seen,
) -> Result<(), String> {
    let (before_text, after_text) = (before.map(Document::text).unwrap_or_default(), after.text());
    // This is the way to write such lines on purpose.
    if before.is_some() && before_text.is_empty() {
        return Ok(());
    }
    let (old_lines, new_lines) = (lines(&before_text), lines(&after_text));
    let known: HashSet<_> = old_lines.iter().collect();
    let had_numbers = old_lines.iter().any(|line| numbered(line).is_some());
    for (line, position) in new_lines.iter().zip(1..) {
        if known.contains(line) {
            continue;
        }
        let shown = || format!("Line {position} would be `{}`", excerpt(line));
        let is_last = position == new_lines.len();
        if is_note(line) && (before.is_some() || is_last || seen.was_printed(line)) {
            return Err(format!(
                "{}, which has a note from read_file, not the file's text. Leave the note out.",
                shown()
            ));
        }
        let Some((number, text)) = numbered(line) else { continue };
        let is_old_line = old_lines.get(number.wrapping_sub(1)) == Some(&text);
        let is_copy = !text.trim().is_empty() && (is_old_line || seen.was_printed(line));
        if is_copy || (before.is_some() && !had_numbers && number == position) {
            return Err(format!(
                "{}. read_file puts a number before each line, which is not part of the file. Send the text without the numbers.",
                shown()
            ));
        }
    }
    Ok(())
}

fn lines(text: &str) -> Vec<&str> {
    let has_bare_cr = !text.contains('\n');
    if has_bare_cr { text.split_terminator('\r').collect() } else { text.lines().collect() }
}

fn is_note(line: &str) -> bool {
    let is_cut_line = line.contains("… [truncated: the line has ");
    let is_whole_note =
        || NOTES.iter().any(|(start, more)| line.starts_with(start) && line.contains(more));
    line.ends_with(']') && (is_cut_line || is_whole_note())
}

/// The number and the text of a line such as `12: text`.
fn numbered(line: &str) -> Option<(usize, &str)> {
    let (digits, rest) = line.split_once(':')?;
    if !digits.starts_with(|c: char| matches!(c, '1'..='9')) {
        return None;
    }
    let text = if rest.is_empty() { rest } else { rest.strip_prefix(' ')? };
    Some((digits.parse().ok()?, text))
}
