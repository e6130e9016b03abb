//! Passes a successful reply's body to its decoder, as a stream of events or whole.

use std::mem;

use handloop::{Deltas, ModelError, ModelErrorKind, Response};

use super::{address::Address, client::Limits, sse, surrogates::Surrogates};
use crate::{
    failure,
    protocol::{Decoder, Stream},
};

const BOM: &[u8] = "\u{feff}".as_bytes();

pub(super) struct BodyReader<'a> {
    decoder: Box<dyn Decoder + 'a>,
    deltas: Deltas<'a>,
    limits: Limits,
    form: Form,
    surrogates: Surrogates,
    /// What has come and has not been passed on.
    buffer: Vec<u8>,
    total_bytes: usize,
}

/// The body's first byte says which it is, since content types are often wrong.
enum Form {
    Unknown,
    Whole,
    Events(sse::Reader),
    #[cfg(feature = "bedrock")]
    Frames(super::frames::Reader),
    /// A stream whose closing marker has come.
    Closed,
}

impl<'a> BodyReader<'a> {
    pub(super) fn new(decoder: Box<dyn Decoder + 'a>, deltas: Deltas<'a>, limits: Limits) -> Self {
        Self {
            decoder,
            deltas,
            limits,
            form: Form::Unknown,
            surrogates: Surrogates::default(),
            buffer: Vec::new(),
            total_bytes: 0,
        }
    }

    pub(super) fn feed(&mut self, chunk: &[u8]) -> Result<Stream, ModelError> {
        self.total_bytes += chunk.len();
        if self.total_bytes > self.limits.reply_bytes {
            let message =
                format!("the reply is over the limit of {} bytes", self.limits.reply_bytes);
            return Err(ModelError::new(ModelErrorKind::Other, message));
        }
        // A frame begins with its length, whose first byte is 0 below 16 MiB.
        #[cfg(feature = "bedrock")]
        if self.total_bytes == chunk.len() && chunk.first() == Some(&0) {
            self.form = Form::Frames(super::frames::Reader::new(self.limits.event_bytes));
        }
        if !matches!(self.form, Form::Unknown | Form::Whole) {
            return self.feed_events(chunk);
        }
        if let Form::Unknown = self.form
            && let Some(first) = first_byte(chunk)
        {
            if !matches!(first, b'{' | b'[' | b'<') {
                self.form = Form::Events(sse::Reader::new(self.limits.event_bytes));
                let start = [&mem::take(&mut self.buffer), chunk].concat();
                return self.feed_events(without_bom(&start));
            }
            self.form = Form::Whole;
        }
        self.buffer.extend_from_slice(chunk);
        Ok(Stream::Open)
    }

    fn feed_events(&mut self, bytes: &[u8]) -> Result<Stream, ModelError> {
        let on_event =
            &mut |data: &str| self.decoder.event(&self.surrogates.mended(data), self.deltas);
        let stream = match &mut self.form {
            Form::Events(events) => events.feed(bytes, on_event)?,
            #[cfg(feature = "bedrock")]
            Form::Frames(frames) => frames.feed(bytes, on_event)?,
            _ => Stream::Closed,
        };
        if stream == Stream::Closed {
            self.form = Form::Closed;
        }
        Ok(stream)
    }

    pub(super) fn finish(mut self, address: &Address) -> Result<Response, ModelError> {
        match self.form {
            Form::Events(events) => {
                events.finish(&mut |data: &str| {
                    self.decoder.event(&self.surrogates.mended(data), self.deltas)
                })?;
            }
            Form::Whole => {
                let body = String::from_utf8_lossy(without_bom(&self.buffer));
                if body.trim_start().starts_with('<') {
                    let message = format!("HTTP 200: {address} sent {}", failure::describe(&body));
                    return Err(ModelError::new(ModelErrorKind::BadRequest, message));
                }
                self.decoder.whole(&self.surrogates.mended(&body), self.deltas)?;
            }
            _ => {}
        }
        let cut = "the reply stopped before it was complete";
        self.decoder.finish().ok_or_else(|| ModelError::new(ModelErrorKind::Network, cut))
    }
}

/// The first byte that is not space or part of a byte-order mark.
fn first_byte(bytes: &[u8]) -> Option<u8> {
    bytes.iter().copied().find(|byte| !byte.is_ascii_whitespace() && !BOM.contains(byte))
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}
