//! One attempt at a request: sending the body and reading the reply, within limits.

mod body;
pub(crate) mod client;
pub(crate) mod retry;
mod sse;

use std::time::Duration;

use bytes::Bytes;
use handloop::{Deltas, ModelError, ModelErrorKind as Kind, Response};
use reqwest::{Client, Url, header::HeaderMap};
use tokio::time::timeout;

use crate::{failure, protocol::Decoder};
use retry::Failed;

/// No error's message is longer.
const MAX_ERROR_BYTES: usize = 256 << 10;
/// How long to wait for a body's end after its closing marker, so that the connection is reused.
const DRAIN: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) silence: Duration,
    pub(crate) reply_time: Duration,
    pub(crate) event_bytes: usize,
    pub(crate) reply_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            silence: Duration::from_secs(120),
            reply_time: Duration::from_secs(3600),
            event_bytes: 16 << 20,
            reply_bytes: 64 << 20,
        }
    }
}

pub(crate) struct Transport {
    pub(crate) client: Client,
    pub(crate) url: Url,
    pub(crate) limits: Limits,
}

impl Transport {
    pub(crate) async fn exchange(
        &self,
        headers: HeaderMap,
        body: Vec<Bytes>,
        decoder: Box<dyn Decoder + '_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, Failed> {
        let request = self.client.post(self.url.clone()).headers(headers).body(body::shared(body));
        let mut reply = self.unless_silent(request.send()).await?;
        let result = match reply.status().is_success() {
            true => timeout(self.limits.reply_time, self.read(&mut reply, decoder, deltas)).await,
            false => timeout(self.limits.silence, self.refusal(&mut reply)).await.map(Err),
        };
        let endless = |_| {
            let message = format!("the reply had not ended after {:?}", self.limits.reply_time);
            Err(ModelError::new(Kind::Other, message))
        };
        result.unwrap_or_else(endless).map_err(|error| Failed::with_advice(error, reply.headers()))
    }

    /// Reads a stream or a whole body. The first byte says which, since content types are often wrong.
    async fn read(
        &self,
        reply: &mut reqwest::Response,
        mut decoder: Box<dyn Decoder + '_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let (mut total, mut start) = (0, Vec::new());
        let mut events: Option<sse::Reader> = None;
        let mut is_whole = false;
        let mut on_event = |data: &str| decoder.event(data, deltas);
        while let Some(chunk) = self.unless_silent(reply.chunk()).await? {
            total += chunk.len();
            if total > self.limits.reply_bytes {
                let message =
                    format!("the reply is over the limit of {} bytes", self.limits.reply_bytes);
                return Err(ModelError::new(Kind::Other, message));
            }
            let closed = if let Some(events) = &mut events {
                events.feed(&chunk, &mut on_event)?
            } else {
                start.extend_from_slice(&chunk);
                match first_byte(&chunk) {
                    _ if is_whole => false,
                    Some(b'{' | b'[' | b'<') => {
                        is_whole = true;
                        false
                    }
                    Some(_) => (events.insert(sse::Reader::new(self.limits.event_bytes)))
                        .feed(without_bom(&std::mem::take(&mut start)), &mut on_event)?,
                    None => false,
                }
            };
            if closed {
                let _ = timeout(DRAIN, reply.chunk()).await;
                events = None;
                break;
            }
        }
        if let Some(events) = events {
            events.finish(&mut on_event)?;
        } else if is_whole {
            let body = String::from_utf8_lossy(without_bom(&start));
            if body.trim_start().starts_with('<') {
                return Err(self.wrong_address(200, &body));
            }
            decoder.whole(&body, deltas)?;
        }
        let cut = || ModelError::new(Kind::Network, "the reply stopped before it was complete");
        decoder.finish().ok_or_else(cut)
    }

    async fn refusal(&self, reply: &mut reqwest::Response) -> ModelError {
        let mut body = Vec::new();
        while let Ok(Some(chunk)) = reply.chunk().await {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ERROR_BYTES {
                break;
            }
        }
        let (status, body) = (reply.status().as_u16(), String::from_utf8_lossy(&body));
        let error = failure::from_body(Some(status), &body);
        let location =
            reply.headers().get("location").and_then(|it| self.url.join(it.to_str().ok()?).ok());
        let message = match (status, location) {
            (300..400, Some(location)) => format!(
                "HTTP {status}: {} redirects to {}. Redirects are not followed, so that a key \
                 cannot leak; if you trust that address, make it the base URL",
                shown(&self.url),
                shown(&location)
            ),
            (404 | 405, _) => {
                format!(
                    "{} (from {}; check the model's name and the base URL)",
                    error.message(),
                    shown(&self.url)
                )
            }
            _ => return error,
        };
        failure::reworded(&error, message)
    }

    fn wrong_address(&self, status: u16, body: &str) -> ModelError {
        let message =
            format!("HTTP {status}: {} sent {}", shown(&self.url), failure::describe(body));
        ModelError::new(Kind::BadRequest, message)
    }

    async fn unless_silent<T>(
        &self,
        io: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, ModelError> {
        let Limits { silence, .. } = self.limits;
        let silent = |_| {
            ModelError::new(
                Kind::Network,
                format!("{} sent nothing for {silence:?}", shown(&self.url)),
            )
        };
        timeout(silence, io)
            .await
            .map_err(silent)?
            .map_err(|error| client::failure(&self.url, error))
    }
}

/// The first byte that is not space or part of a byte-order mark.
fn first_byte(bytes: &[u8]) -> Option<u8> {
    bytes.iter().copied().find(|byte| !byte.is_ascii_whitespace() && !BOM.contains(byte))
}

const BOM: &[u8] = "\u{feff}".as_bytes();

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

/// An address without its password and query, either of which can be a secret.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
