//! Turns a program's bytes into the lines that a terminal would end up showing.
//!
//! A terminal's own parser lets an unended escape sequence swallow all that follows. Here a
//! newline ends any, so stray binary output cannot hide the error after it.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;
/// A longer line is passed on in parts, so that one without an end takes bounded memory.
const MAX_LINE_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Screen {
    line: Vec<u8>,
    /// After a carriage return, the next text replaces the line.
    returned: bool,
    state: State,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC [`, until a final letter.
    Control,
    /// After `ESC ]` and its like, until a bell or another escape.
    Payload,
}

impl Screen {
    /// The line that is being written, as it stands.
    pub(crate) fn unfinished(&self) -> String {
        String::from_utf8_lossy(&self.line).into_owned()
    }

    /// Gives the text that can no longer change.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> String {
        let mut settled = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (_, b'\n') => {
                    settled.append(&mut self.line);
                    settled.push(b'\n');
                    State::Text
                }
                (_, ESCAPE) => State::Escape,
                (State::Text, _) => {
                    self.put(byte, &mut settled);
                    State::Text
                }
                (State::Escape, b'[') => State::Control,
                (State::Escape, b']' | b'P' | b'X' | b'^' | b'_') => State::Payload,
                (State::Escape, b' '..=b'/') => State::Escape,
                (State::Escape, _) | (State::Control, b'@'..) | (State::Payload, BELL) => {
                    State::Text
                }
                (state, _) => state,
            };
        }
        String::from_utf8_lossy(&settled).into()
    }

    fn put(&mut self, byte: u8, settled: &mut Vec<u8>) {
        let continues = |byte: u8| byte & 0xc0 == 0x80;
        match byte {
            b'\r' => self.returned = true,
            BACKSPACE => while self.line.pop().is_some_and(continues) {},
            _ if byte.is_ascii_control() && byte != b'\t' => {}
            _ => {
                if std::mem::take(&mut self.returned) {
                    self.line.clear();
                }
                // Between characters, unless the bytes are no text at all.
                if self.line.len() >= MAX_LINE_BYTES + 3 * usize::from(continues(byte)) {
                    settled.append(&mut self.line);
                }
                self.line.push(byte);
            }
        }
    }

    /// Gives the last line, if it had no end.
    pub(crate) fn finish(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.line)).into()
    }
}

#[cfg(test)]
#[path = "screen_tests.rs"]
mod tests;
