//! Reads a string in any of the quotes that models use.

use super::{cursor::Cursor, node::Fault};
use crate::wording::excerpt;

struct Quotes {
    open: &'static str,
    close: &'static str,
    /// Whether a backslash begins an escape between them.
    escapes: bool,
}

/// The longest come first, since one can be the start of another.
const QUOTES: [Quotes; 9] = [
    Quotes { open: "<|\"|>", close: "<|\"|>", escapes: false },
    Quotes { open: "<escape>", close: "<escape>", escapes: false },
    Quotes { open: "\"\"\"", close: "\"\"\"", escapes: true },
    Quotes { open: "'''", close: "'''", escapes: true },
    Quotes { open: "r\"", close: "\"", escapes: false },
    Quotes { open: "r'", close: "'", escapes: false },
    Quotes { open: "\"", close: "\"", escapes: true },
    Quotes { open: "'", close: "'", escapes: true },
    Quotes { open: "“", close: "”", escapes: true },
];

/// Python has two escapes that JSON lacks.
#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    Json,
    Python,
}

impl Cursor<'_> {
    /// Reads the string that begins here, if one does.
    pub(super) fn string(&mut self) -> Result<Option<String>, Fault> {
        let Some(quotes) = QUOTES.iter().find(|quotes| self.eat(quotes.open)) else {
            return Ok(None);
        };
        if !quotes.escapes {
            return Ok(Some(self.take_until(quotes.close)?.into()));
        }
        let bytes = self.rest().as_bytes();
        let mut end = 0;
        while end < bytes.len() && !bytes[end..].starts_with(quotes.close.as_bytes()) {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        let raw = self.take(end.min(bytes.len()));
        if !self.eat(quotes.close) {
            return Err(Fault::CutOff);
        }
        let is_python = self.is_in_python || quotes.open.starts_with('\'');
        unescape(raw, if is_python { Escapes::Python } else { Escapes::Json }).map(Some)
    }
}

/// A string with only stray backslashes, such as a regex, keeps them. With valid escapes as well,
/// nobody can tell whether `\n` is a newline or the start of a folder's name.
fn unescape(raw: &str, escapes: Escapes) -> Result<String, Fault> {
    let (mut text, mut rest) = (String::with_capacity(raw.len()), raw);
    let (mut has_valid, mut has_stray) = (false, false);
    while let Some((before, after)) = rest.split_once('\\') {
        text.push_str(before);
        if let Some((character, bytes)) = escape(after, escapes) {
            has_valid = true;
            text.push(character);
            rest = &after[bytes..];
        } else {
            has_stray = true;
            text.push('\\');
            rest = after;
        }
    }
    if has_valid && has_stray {
        return Err(Fault::Backslashes(excerpt(raw)));
    }
    Ok(text + rest)
}

/// The character that the text after a backslash stands for, and how many bytes spell it.
fn escape(text: &str, escapes: Escapes) -> Option<(char, usize)> {
    let character = match text.chars().next()? {
        'u' => return unicode_escape(text),
        'x' if escapes == Escapes::Python => {
            return Some((char::from_u32(hex(text.get(1..3)?)?.into())?, 3));
        }
        '\'' if escapes == Escapes::Python => '\'',
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'b' => '\u{8}',
        'f' => '\u{c}',
        same @ ('"' | '\\' | '/') => same,
        _ => return None,
    };
    Some((character, 1))
}

/// Reads `u00e9`, or a surrogate pair such as `ud83d\ude00`.
fn unicode_escape(text: &str) -> Option<(char, usize)> {
    let first = hex(text.get(1..5)?)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some((character, 5));
    }
    let second = hex(text.get(5..11)?.strip_prefix("\\u")?)?;
    let character = char::decode_utf16([first, second]).next()?.ok()?;
    Some((character, 11))
}

fn hex(digits: &str) -> Option<u16> {
    // `from_str_radix` would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    u16::from_str_radix(digits, 16).ok()
}
