//! Reads a typed answer that is still being written. The result is only ever shown.

use serde_json::Value;

use super::answer::AnswerType;
use crate::{model::Delta, support::json, wording::ANSWER_TOOL};

/// A typed answer as far as it has come, whether as a call or as text.
pub(crate) struct Filling<'a> {
    answer_type: &'a AnswerType,
    /// The index of the call that holds it, once that has begun.
    call: Option<u64>,
    written: String,
    /// How many bytes must have been written before it is read again.
    next_look: usize,
    shown: Option<Value>,
}

impl<'a> Filling<'a> {
    pub(crate) fn new(answer_type: &'a AnswerType) -> Self {
        Self { answer_type, call: None, written: String::new(), next_look: 0, shown: None }
    }

    /// Takes a delta, and returns the answer so far if there is more of it.
    pub(crate) fn add(&mut self, delta: Delta<'_>) -> Option<&Value> {
        match delta {
            Delta::Reset => *self = Self::new(self.answer_type),
            Delta::Calling { index, name: ANSWER_TOOL } if self.call.is_none() => {
                *self = Self { call: Some(index), ..Self::new(self.answer_type) };
            }
            Delta::Arguments { index, text } if self.call == Some(index) => self.written += text,
            Delta::Text(text) if self.call.is_none() => self.written += text,
            _ => {}
        }
        if self.written.len() < self.next_look {
            return None;
        }
        // Each look reads it all, so they grow rarer, and together take linear time.
        self.next_look = self.written.len() + (self.written.len() / 32).max(1);

        let unfenced = self.written.trim_start().trim_start_matches('`').trim_start_matches("json");
        let mut value = so_far(unfenced.trim_start())?;
        if self.call.is_some() {
            value = self.answer_type.unwrapped(value)?;
        }
        if self.shown.as_ref() == Some(&value) {
            return None;
        }
        Some(self.shown.insert(value))
    }
}

/// The object or list that `text` is the start of. A string counts as far as it goes. A number does
/// not count until it has ended, since `12` would be wrong about `125`.
fn so_far(text: &str) -> Option<Value> {
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let Scan { whole_end, string_end, closers } = Scan::of(text);
    let closers: String = closers.iter().rev().collect();
    let read = |start: &str| serde_json::from_str(&format!("{start}{closers}")).ok();
    // If the last string is a key, this is not JSON.
    let with_string = string_end.and_then(|end| read(&format!("{}\"", text.get(..end)?)));
    let value = with_string.or_else(|| read(&text[..whole_end]))?;
    (json::depth(&value) <= json::MAX_DEPTH).then_some(value)
}

/// Where the start of some JSON can be cut and closed.
#[derive(Default)]
struct Scan {
    /// All before this is whole members and items.
    whole_end: usize,
    /// The end of the last whole character of a string after that, if there is one.
    string_end: Option<usize>,
    /// What closes each object and list that is open, from the outermost.
    closers: Vec<char>,
}

impl Scan {
    fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut scan = Self::default();
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            match byte {
                b'"' => {
                    let end = string_end(bytes, at);
                    scan.string_end = Some(end);
                    if bytes.get(end) != Some(&b'"') {
                        break;
                    }
                    at = end + 1;
                    continue;
                }
                b'{' => scan.closers.push('}'),
                b'[' => scan.closers.push(']'),
                b'}' | b']' => {
                    scan.closers.pop();
                }
                b',' => {}
                _ => continue,
            }
            scan.whole_end = if byte == b',' { at - 1 } else { at };
            scan.string_end = None;
            if scan.closers.is_empty() {
                break;
            }
        }
        scan
    }
}

/// The place of a string's closing quote, or else the end of its last whole character.
fn string_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let length = match &bytes[at..] {
            [] | [b'"', ..] => return at,
            // The first half of a pair, such as an emoji is written with.
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if at + length > bytes.len() {
            return at;
        }
        at += length;
    }
}
