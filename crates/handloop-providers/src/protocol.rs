//! What differs between wire protocols: how a request is written and a reply is read.

use bytes::Bytes;
use handloop::{Deltas, ModelError, Request, Response};

use crate::target::Target;

/// A response that ends in a part with extras of this name goes on if its request is sent again with
/// those fields.
pub(crate) const CONTINUATION: &str = "continuation";

pub(crate) trait Protocol: Send + Sync {
    /// What follows the base URL.
    fn path(&self, model: &str) -> String;

    /// Headers that each request needs, besides the key.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The request's body, and a decoder for its reply. A retry calls this again.
    fn begin<'a>(
        &self,
        target: &'a Target,
        request: Request<'_>,
    ) -> (Vec<Bytes>, Box<dyn Decoder + 'a>);
}

/// Builds one response from a stream's events, or from a whole body.
pub(crate) trait Decoder: Send {
    /// Takes an event's data.
    fn event(&mut self, data: &str, deltas: Deltas<'_>) -> Result<Stream, ModelError>;

    /// Takes a reply that was not streamed.
    fn whole(&mut self, body: &str, deltas: Deltas<'_>) -> Result<(), ModelError>;

    /// Gives `None` if the stream stopped before the reply was complete.
    fn finish(self: Box<Self>) -> Option<Response>;
}

/// Whether more events may follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stream {
    Open,
    /// Its closing marker has come.
    Closed,
}
