//! A turn as server-sent events.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderValue, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{body::Body, log::Follower};
use crate::{
    ending::Ending,
    view::{Turn, Update},
};

/// Proxies close a connection that is silent for a minute, and a tool can take longer.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A client that is far behind gets what it missed in pieces of about this size.
const PIECE_BYTES: usize = 64 << 10;

/// A protocol's way to say what has changed. `turns` is the conversation after the change.
pub(crate) trait Encoder: Send + 'static {
    fn begin(&mut self, turns: &[Turn], out: &mut Sse);
    fn update(&mut self, updates: Vec<Update>, turns: &[Turn], out: &mut Sse);
    fn end(&mut self, ending: &Ending, turns: &[Turn], out: &mut Sse);
}

#[derive(Debug, Default)]
pub(crate) struct Sse(String);

impl Sse {
    pub(crate) fn send(&mut self, event: Value) {
        self.send_line(&event.to_string());
    }

    pub(crate) fn send_line(&mut self, line: &str) {
        self.0.extend(["data: ", line, "\n\n"]);
    }
}

pub(crate) fn stream(follower: Follower, mut encoder: impl Encoder) -> Response<Body> {
    let mut first = Sse::default();
    encoder.begin(&follower.turns, &mut first);
    let rest = stream::unfold(Some((follower, encoder)), async |state| {
        let (mut follower, mut encoder) = state?;
        let mut out = Sse::default();
        let goes_on = fill(&mut follower, &mut encoder, &mut out).await;
        Some((out, goes_on.then_some((follower, encoder))))
    });
    let pieces = stream::iter([first]).chain(rest).map(|piece| Bytes::from(piece.0));
    let mut response = Body::streamed("text/event-stream", pieces);
    // Otherwise nginx holds the stream back until it ends.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// Waits until there is something to send, and says whether more will follow.
async fn fill(follower: &mut Follower, encoder: &mut impl Encoder, out: &mut Sse) -> bool {
    let deadline = Instant::now() + KEEP_ALIVE;
    loop {
        while out.0.len() < PIECE_BYTES
            && let Some(updates) = follower.read()
        {
            encoder.update(updates, &follower.turns, out);
        }
        if let Some((ending, updates)) = follower.end() {
            encoder.update(updates, &follower.turns, out);
            encoder.end(&ending, &follower.turns, out);
            return false;
        }
        if !out.0.is_empty() {
            return true;
        }
        match timeout_at(deadline, follower.wait()).await {
            Ok(true) => {}
            Ok(false) => {
                encoder.end(&Ending::Unfinished, &follower.turns, out);
                return false;
            }
            Err(_) => {
                out.0 += ":\n\n";
                return true;
            }
        }
    }
}
