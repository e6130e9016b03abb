//! Splits a server-sent event stream into its events' data, wherever the reads fall.
//!
//! Event names and ids are dropped, since every protocol repeats them in the data. A line that is
//! no field counts as data, because Gemini sends a mid-stream error as bare JSON.

use handloop::{ModelError, ModelErrorKind};

use crate::protocol::Stream;

/// Takes an event's data, and says whether the stream is over.
pub(super) trait OnEvent: FnMut(&str) -> Result<Stream, ModelError> {}
impl<F: FnMut(&str) -> Result<Stream, ModelError>> OnEvent for F {}

pub(super) struct Reader {
    /// The start of a line whose end has not come.
    line: Vec<u8>,
    data: Vec<u8>,
    after_cr: bool,
    max_event_bytes: usize,
}

impl Reader {
    pub(super) fn new(max_event_bytes: usize) -> Self {
        Self { line: Vec::new(), data: Vec::new(), after_cr: false, max_event_bytes }
    }

    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        on_event: &mut impl OnEvent,
    ) -> Result<Stream, ModelError> {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            if self.data.len() + self.line.len() + piece.len() > self.max_event_bytes {
                let message =
                    format!("an event is over the limit of {} bytes", self.max_event_bytes);
                return Err(ModelError::new(ModelErrorKind::Other, message));
            }
            let Some(end) = end else {
                self.line.extend_from_slice(piece);
                break;
            };
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            let stream = if let Some(data) = self.whole_event(piece, bytes) {
                // This is the blank line that ends it.
                bytes = &bytes[1..];
                pass_on(data, on_event)?
            } else if self.line.is_empty() {
                self.take_line(piece, on_event)?
            } else {
                let mut line = std::mem::take(&mut self.line);
                line.extend_from_slice(piece);
                self.take_line(&line, on_event)?
            };
            if stream == Stream::Closed {
                return Ok(Stream::Closed);
            }
        }
        Ok(Stream::Open)
    }

    /// Gives the last event, which may lack its blank line.
    pub(super) fn finish(mut self, on_event: &mut impl OnEvent) -> Result<(), ModelError> {
        let line = std::mem::take(&mut self.line);
        if self.take_line(&line, on_event)? == Stream::Open {
            self.take_line(b"", on_event)?;
        }
        Ok(())
    }

    /// The data of the usual event, which is one line of JSON that came in one read. It needs no copy.
    fn whole_event<'a>(&self, line: &'a [u8], after: &[u8]) -> Option<&'a [u8]> {
        let is_alone = self.line.is_empty() && self.data.is_empty();
        let is_ended = !self.after_cr && after.starts_with(b"\n");
        line.strip_prefix(b"data: ").filter(|data| is_alone && is_ended && data.starts_with(b"{"))
    }

    fn take_line(
        &mut self,
        line: &[u8],
        on_event: &mut impl OnEvent,
    ) -> Result<Stream, ModelError> {
        if line.is_empty() {
            let stream = pass_on(&self.data, on_event);
            self.data.clear();
            return stream;
        }
        let name =
            line.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'-').count();
        let data = match line.split_at(name) {
            (b"data", [b':', value @ ..]) if self.data.is_empty() && is_noise(value) => {
                return Ok(Stream::Open);
            }
            (b"data" | b"error", [b':', value @ ..]) => value,
            // A comment or another field, or as much of one as came before the stream was cut.
            (_, [b':', ..] | []) => return Ok(Stream::Open),
            _ => line,
        };
        // Older llama.cpp servers report a failure in a field of its own.
        if line.starts_with(b"error:") {
            self.data.extend([b"{\"error\":", data, b"}"].concat());
        } else {
            self.data.extend_from_slice(data);
        }
        self.data.push(b'\n');
        Ok(Stream::Open)
    }
}

fn pass_on(data: &[u8], on_event: &mut impl OnEvent) -> Result<Stream, ModelError> {
    match std::str::from_utf8(data.trim_ascii()) {
        Ok("") => Ok(Stream::Open),
        Ok(text) => on_event(text),
        Err(_) => on_event(&String::from_utf8_lossy(data.trim_ascii())),
    }
}

/// Whether it is only a sign of life, such as `ping`, or a comment that a proxy has sent as data.
fn is_noise(data: &[u8]) -> bool {
    const MAX_BYTES: usize = 80;
    const TROUBLE: [&str; 6] = ["error", "fail", "timeout", "timed out", "exceed", "unavailable"];
    let data = data.trim_ascii();
    if data.starts_with(b":") {
        return true;
    }
    let could_be_event =
        matches!(data, b"[DONE]" | b"[") || memchr::memchr2(b'{', b'}', data).is_some();
    if could_be_event || data.len() > MAX_BYTES {
        return false;
    }
    let words = String::from_utf8_lossy(data).to_lowercase();
    !TROUBLE.iter().any(|sign| words.contains(sign))
}

#[cfg(test)]
#[path = "sse_tests.rs"]
mod tests;
