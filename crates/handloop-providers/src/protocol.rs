//! What differs between wire protocols: how a request is written and a reply is read.

use bytes::Bytes;
use handloop::{Deltas, ModelError, Request, Response};
use serde_json::{Map, Value};

use crate::presets::Quirk;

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
    /// Takes an event's data. Returns whether that was the stream's closing marker.
    fn event(&mut self, data: &str, deltas: Deltas<'_>) -> Result<bool, ModelError>;

    /// Takes a reply that was not streamed.
    fn whole(&mut self, body: &str, deltas: Deltas<'_>) -> Result<(), ModelError>;

    /// Gives `None` if the stream stopped before the reply was complete.
    fn finish(self: Box<Self>) -> Option<Response>;
}

/// The model and server that requests are written for.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) model: String,
    /// The name under which this server's extras are kept. It holds the host, since one server's
    /// signatures mean nothing to another of the same protocol.
    pub(crate) origin: String,
    pub(crate) quirks: &'static [Quirk],
    pub(crate) extra_fields: Map<String, Value>,
}

impl Target {
    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
