//! Gemini's `generateContent`.

mod reply;
mod request;

use bytes::Bytes;
use handloop::Request;

use crate::protocol::{Decoder, Protocol, Target};

pub(crate) struct Gemini;

impl Protocol for Gemini {
    fn path(&self, model: &str) -> String {
        // The name is text, and must not become more of the address.
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        let name: String = model.trim_start_matches("models/").bytes().map(escape).collect();
        format!("/models/{name}:streamGenerateContent?alt=sse")
    }

    fn begin<'a>(
        &self,
        target: &'a Target,
        request: Request<'_>,
    ) -> (Vec<Bytes>, Box<dyn Decoder + 'a>) {
        (request::encode(target, request), Box::new(reply::Reply::new(&target.origin)))
    }
}
