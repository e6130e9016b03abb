//! Finds a backslash that was meant as itself. JSON5 would drop it, or take it for an escape.

/// The number of the first line that has one in a string.
pub(crate) fn line_with_stray_backslash(text: &str) -> Option<usize> {
    let mut rest = text;
    while let Some(start) = rest.find(['"', '\'', '/']) {
        rest = &rest[start..];
        let length = if rest.starts_with("//") {
            rest.find(['\n', '\r'])?
        } else if rest.starts_with("/*") {
            rest.find("*/")? + 2
        } else if rest.starts_with('/') {
            1
        } else {
            let Some(length) = sound_string_length(rest) else {
                return Some(text[..text.len() - rest.len()].matches('\n').count() + 1);
            };
            length
        };
        rest = &rest[length..];
    }
    None
}

/// The length of the string that `text` begins with, unless a backslash in it is stray.
fn sound_string_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        if bytes[at] != b'\\' {
            at += 1;
            continue;
        }
        // `C:\new` and `.\tools` are paths, and nobody means a backspace by the `\b` of a pattern.
        let begins_path = match bytes[..at] {
            [.., before, drive, b':'] if drive.is_ascii_alphabetic() => {
                !before.is_ascii_alphanumeric()
            }
            [_, b'.'] | [.., b' ' | b'=' | b'.', b'.'] => true,
            _ => false,
        };
        let is_escape = match &bytes[at + 1..] {
            [b'\\' | b'"' | b'\'' | b'/' | b'\n' | b'\r', ..] => true,
            [b'n' | b'r' | b't', ..] => !begins_path,
            [b'u', digits @ ..] => digits.get(..4)?.iter().all(u8::is_ascii_hexdigit),
            _ => false,
        };
        if !is_escape {
            return None;
        }
        at += 2;
    }
    Some(bytes.len().min(at + 1))
}
