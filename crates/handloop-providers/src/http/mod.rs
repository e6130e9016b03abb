//! One attempt at a request: sending the body and reading the reply, within limits.

mod address;
mod body;
mod connection;
mod pool;
pub(crate) mod retry;
mod route;
mod sse;
mod tls;
mod watchdog;

use std::{
    error::Error,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use handloop::{Deltas, ModelError, ModelErrorKind as Kind, Response};
use hyper::{HeaderMap, body::Incoming, http::response::Parts};
use tokio::{task::coop::unconstrained, time::timeout};

use crate::{failure, protocol::Decoder};
pub(crate) use address::Address;
use connection::Connection;
use pool::Pool;
use retry::Failed;
pub(crate) use route::Network;
use route::Route;
use watchdog::{Late, Watchdog};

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
    pub(crate) address: Address,
    route: Route,
    pool: Pool,
    limits: Limits,
}

/// A reply whose head has come.
struct Reply {
    connection: Box<Connection>,
    body: Incoming,
    watchdog: Watchdog,
}

impl Transport {
    pub(crate) fn new(address: Address, network: &Network, limits: Limits) -> Result<Self, String> {
        Ok(Self { route: network.route(&address)?, address, pool: Pool::default(), limits })
    }

    pub(crate) async fn exchange(
        &self,
        headers: HeaderMap,
        body: Vec<Bytes>,
        decoder: Box<dyn Decoder + '_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, Failed> {
        let mut watchdog = Watchdog::new(self.limits.silence);
        // A task that has had its share of I/O would not see that a connection is closed.
        let mut connection = match unconstrained(async { self.pool.take() }).await {
            Some(connection) => connection,
            None => watchdog.wait(Box::pin(self.connect())).await.map_err(|it| self.late(it))??,
        };
        let sent = watchdog.wait(connection.send(self.route.post(headers, body))).await;
        let (head, body) = self.received(sent)?.into_parts();
        let mut reply = Reply { connection, body, watchdog };
        let result = match head.status.is_success() {
            true => self.read(&mut reply, decoder, deltas).await,
            false => Err(self.refusal(&head, &mut reply).await),
        };
        self.pool.give_back(reply.connection);
        result.map_err(|error| Failed::with_advice(error, &head.headers))
    }

    async fn connect(&self) -> Result<Box<Connection>, ModelError> {
        let opened = async { Ok(Connection::over(self.route.open().await?).await?) };
        opened.await.map_err(|error: route::BoxError| {
            let (address, causes) = (&self.address, causes(&*error));
            if causes.contains("certificate") {
                // Trying again will not make it trusted.
                return ModelError::new(Kind::Other, format!("cannot trust {address}: {causes}"));
            }
            let advice = match self.route.has_proxy() {
                true => "check the proxy, and the base URL",
                false => "check the base URL and that the server is running",
            };
            ModelError::new(
                Kind::Network,
                format!("cannot connect to {address}: {causes}; {advice}"),
            )
        })
    }

    /// Reads a stream or a whole body. The first byte says which, since content types are often wrong.
    async fn read(
        &self,
        reply: &mut Reply,
        mut decoder: Box<dyn Decoder + '_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        reply.watchdog.end_in(self.limits.reply_time);
        let (mut total, mut start) = (0, Vec::new());
        let mut events: Option<sse::Reader> = None;
        let mut is_whole = false;
        let mut on_event = |data: &str| decoder.event(data, deltas);
        while let Some(chunk) = self.received(reply.chunk().await)? {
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

    async fn refusal(&self, head: &Parts, reply: &mut Reply) -> ModelError {
        reply.watchdog.end_in(self.limits.silence);
        let mut body = Vec::new();
        while let Ok(Ok(Some(chunk))) = reply.chunk().await {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ERROR_BYTES {
                break;
            }
        }
        let (status, body) = (head.status.as_u16(), String::from_utf8_lossy(&body));
        let error = failure::from_body(Some(status), &body);
        let location =
            head.headers.get("location").and_then(|it| self.address.redirected(it.to_str().ok()?));
        let message = match (status, location) {
            (300..400, Some(location)) => format!(
                "HTTP {status}: {} redirects to {location}. Redirects are not followed, so that a key \
                 cannot leak; if you trust that address, make it the base URL",
                self.address
            ),
            (404 | 405, _) => {
                format!(
                    "{} (from {}; check the model's name and the base URL)",
                    error.message(),
                    self.address
                )
            }
            _ => return error,
        };
        failure::reworded(&error, message)
    }

    fn wrong_address(&self, status: u16, body: &str) -> ModelError {
        let message = format!("HTTP {status}: {} sent {}", self.address, failure::describe(body));
        ModelError::new(Kind::BadRequest, message)
    }

    fn received<T>(&self, io: Result<hyper::Result<T>, Late>) -> Result<T, ModelError> {
        io.map_err(|late| self.late(late))?.map_err(|error| {
            let message = format!("the connection to {} failed: {}", self.address, causes(&error));
            ModelError::new(Kind::Network, message)
        })
    }

    fn late(&self, late: Late) -> ModelError {
        let Limits { silence, reply_time, .. } = self.limits;
        let (kind, message) = match late {
            Late::Silent => {
                (Kind::Network, format!("{} sent nothing for {silence:?}", self.address))
            }
            Late::Endless => (Kind::Other, format!("the reply had not ended after {reply_time:?}")),
        };
        ModelError::new(kind, message)
    }
}

impl Reply {
    async fn chunk(&mut self) -> Result<hyper::Result<Option<Bytes>>, Late> {
        self.watchdog.wait(self.connection.chunk(&mut self.body)).await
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

/// The two innermost causes. Those around them only name the layers of the client.
fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let chain: Vec<_> = chain.map(ToString::to_string).collect();
    chain[chain.len().saturating_sub(2)..].join(": ")
}

/// No panic can leave what ours guard half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
