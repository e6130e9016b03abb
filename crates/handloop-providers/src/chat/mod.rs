//! OpenAI Chat Completions, and the many servers that imitate it.

mod calls;
mod pattern;
mod reply;
mod request;
mod wire;

use bytes::Bytes;
use handloop::Request;

use crate::{
    protocol::{Decoder, Protocol},
    target::{Quirk, Target},
};

pub(crate) struct Chat;

impl Protocol for Chat {
    fn path(&self, _: &str) -> String {
        "/chat/completions".into()
    }

    fn begin<'a>(
        &self,
        target: &'a Target,
        request: Request<'_>,
    ) -> (Vec<Bytes>, Box<dyn Decoder + 'a>) {
        (
            request::encode(target, request),
            Box::new(reply::ChatDecoder::new(&target.origin, target.has(Quirk::OpenRouter))),
        )
    }
}
