//! Anthropic Messages.
//!
//! A thinking block is bound to all that came before it, and is refused after any change there. So
//! each is stored with a fingerprint of its request, and sent back only after the same bytes.

mod reply;
mod request;
mod settings;

use bytes::Bytes;
use handloop::Request;

use crate::protocol::{Decoder, Protocol, Target};

/// The member of a thinking block's extras that holds the fingerprint.
const BOUND_TO: &str = "handloop_bound_to";

pub(crate) struct Anthropic;

impl Protocol for Anthropic {
    fn path(&self, _: &str) -> String {
        "/messages".into()
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn begin<'a>(
        &self,
        target: &'a Target,
        request: Request<'_>,
    ) -> (Vec<Bytes>, Box<dyn Decoder + 'a>) {
        let (body, fingerprint) = request::encode(target, request);
        (body, Box::new(reply::Reply::new(&target.origin, fingerprint)))
    }
}
