//! Sends a request, and says in plain words why no response came of it.

use std::time::Duration;

use bytes::Bytes;
use handloop::{Deltas, ModelError, ModelErrorKind as Kind, Response, Value};
use reqwest::{
    Body, Client, RequestBuilder,
    header::{HeaderMap, LOCATION},
};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{
    address::Address,
    body::Chunks,
    client::{LASTING_CONNECTIONS, Limits, Network, Pool, brief_connections, causes, is_untrusted},
    incoming::Incoming,
    middleware::{Middleware, Next},
    reader::BodyReader,
    retry::{Advice, Failed},
};
use crate::{
    credentials::BoxError,
    failure,
    protocol::{Decoder, Stream},
};

/// No error's message is longer.
const MAX_ERROR_BYTES: usize = 256 << 10;
/// How long to wait for a body's end after its closing marker, so that the connection is reused.
const DRAIN: Duration = Duration::from_millis(50);
/// How long a question that is not for the model may take.
const ASIDE: Duration = Duration::from_secs(5);

pub(crate) struct Transport {
    pub(crate) address: Address,
    lasting: Client,
    /// A permit for each request that `lasting` can take.
    lasting_places: Semaphore,
    brief: Client,
    brief_places: Semaphore,
    middleware: Vec<Middleware>,
    has_proxy: bool,
    limits: Limits,
}

/// Which connection a request may use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Connection {
    Any,
    /// When a balancer has forgotten one idle connection, it has usually forgotten the others too.
    Recent,
}

impl Transport {
    pub(crate) fn new(address: Address, network: &Network, limits: Limits) -> Result<Self, String> {
        Ok(Self {
            lasting: network.client(&address, Pool::Lasting)?,
            lasting_places: Semaphore::new(LASTING_CONNECTIONS),
            brief: network.client(&address, Pool::Brief)?,
            brief_places: Semaphore::new(brief_connections()),
            middleware: network.middleware.clone(),
            has_proxy: network.proxy_scheme(&address).is_some(),
            address,
            limits,
        })
    }

    pub(crate) async fn exchange<'a>(
        &self,
        connection: Connection,
        headers: HeaderMap,
        body: Vec<Bytes>,
        decoder: Box<dyn Decoder + 'a>,
        deltas: Deltas<'a>,
    ) -> Result<Response, Failed> {
        let (client, _place) = match self.lasting_places.try_acquire() {
            Ok(place) if connection == Connection::Any => (&self.lasting, Ok(place)),
            _ => (&self.brief, self.brief_places.acquire().await),
        };

        let sending = self.send(client, client.post(self.address.0.clone()).headers(headers), body);
        let sent = timeout(self.limits.silence, sending).await.map_err(|_| self.silent())?;
        let mut reply = sent.map_err(|error| self.network_error(error))?;
        let advice = Advice::new(reply.headers());
        if !reply.status().is_success() {
            return Err(advice.about(Box::pin(self.refusal(reply)).await));
        }
        *reply.headers_mut() = HeaderMap::new();
        let mut reader = BodyReader::new(decoder, deltas, self.limits);
        let read = self.read(&mut Incoming::new(reply), &mut reader).await;
        read.and_then(|()| reader.finish(&self.address)).map_err(|error| advice.about(error))
    }

    /// The JSON at a path that is relative to the endpoint, if the server has it at hand.
    pub(crate) async fn get(&self, path: &str, headers: HeaderMap) -> Option<Value> {
        let request = self.lasting.get(self.address.0.join(path).ok()?).headers(headers);
        let getting = async {
            let (mut reply, mut body) =
                (self.send(&self.lasting, request, Vec::new()).await.ok()?, Vec::new());
            read_short(&mut reply, &mut body).await.ok()?;
            serde_json::from_slice(&body).ok()
        };
        timeout(ASIDE, getting).await.ok()?
    }

    async fn send(
        &self,
        client: &Client,
        request: RequestBuilder,
        body: Vec<Bytes>,
    ) -> Result<reqwest::Response, BoxError> {
        if self.middleware.is_empty() {
            return Ok(request.body(Body::wrap(Chunks::new(body))).send().await?);
        }
        let request =
            http::Request::<Body>::try_from(request.build()?)?.map(|_| body.concat().into());
        Box::pin(
            Next { client: client.clone(), middleware: self.middleware.clone() }.reply(request),
        )
        .await
    }

    /// Moving a timer for each chunk would cost as much as reading it, so the timer is set again only when it rings.
    async fn read(
        &self,
        body: &mut Incoming,
        reader: &mut BodyReader<'_>,
    ) -> Result<(), ModelError> {
        let Limits { silence, reply_time, .. } = self.limits;
        let began = Instant::now();
        loop {
            let patience = silence.saturating_sub(body.heard.elapsed());
            let time_left = reply_time.saturating_sub(began.elapsed());
            if time_left.is_zero() {
                let message = format!("the reply had not ended after {reply_time:?}");
                return Err(ModelError::new(Kind::Other, message));
            }
            if patience.is_zero() {
                return Err(self.silent());
            }
            let reading = self.read_to_end(body, reader);
            if let Ok(result) = timeout(patience.min(time_left), reading).await {
                return result;
            }
        }
    }

    async fn read_to_end(
        &self,
        body: &mut Incoming,
        reader: &mut BodyReader<'_>,
    ) -> Result<(), ModelError> {
        while let Some(chunk) =
            body.next().await.map_err(|error| self.network_error(error.into()))?
        {
            if reader.feed(&chunk)? == Stream::Closed {
                let _ = timeout(DRAIN, body.next()).await;
                break;
            }
        }
        Ok(())
    }

    async fn refusal(&self, mut reply: reqwest::Response) -> ModelError {
        let mut body = Vec::new();
        // As much as has come by then is enough to explain it.
        let _ = timeout(self.limits.silence, read_short(&mut reply, &mut body)).await;

        let (address, status) = (&self.address, reply.status().as_u16());
        let error =
            failure::from_body(Some(status), &String::from_utf8_lossy(&body)).with_status(status);
        if reply.status().is_redirection()
            && let Some(location) = reply.headers().get(LOCATION)
            && let Some(target) = location.to_str().ok().and_then(|text| address.redirected(text))
        {
            let message = format!(
                "HTTP {status}: {address} redirects to {target}. Redirects are not followed, so \
                 that a key cannot leak; if you trust that address, make it the base URL"
            );
            return error.with_message(message);
        }
        if matches!(status, 404 | 405) {
            // It comes before the server's own words, since those can be cut.
            let advice = format!(" (from {address}; check the model's name and the base URL): ");
            let message = error.message().replacen(": ", &advice, 1);
            return error.with_message(message);
        }
        error
    }

    fn silent(&self) -> ModelError {
        let message = format!("{} sent nothing for {:?}", self.address, self.limits.silence);
        ModelError::new(Kind::Network, message)
    }

    fn network_error(&self, error: BoxError) -> ModelError {
        let error = match error.downcast::<ModelError>() {
            Ok(hosts_own) => return *hosts_own,
            Err(error) => error,
        };
        // The URL's query can hold a key.
        let error = error
            .downcast()
            .map_or_else(|other| other, |sent: Box<reqwest::Error>| sent.without_url().into());
        let (address, causes) = (&self.address, causes(&*error));
        if is_untrusted(&*error) {
            // Trying again will not make it trusted.
            let message = format!("cannot trust {address}: {causes}");
            return ModelError::new(Kind::Other, message).with_source(error);
        }
        let message = if error.downcast_ref().is_some_and(reqwest::Error::is_connect) {
            let advice = if self.has_proxy {
                "check the proxy, and the base URL"
            } else {
                "check the base URL and that the server is running"
            };
            format!("cannot connect to {address}: {causes}; {advice}")
        } else {
            format!("the connection to {address} failed: {causes}")
        };
        ModelError::new(Kind::Network, message).with_source(error)
    }
}

/// Reads a body that should be short, and stops once it is over the limit.
async fn read_short(reply: &mut reqwest::Response, body: &mut Vec<u8>) -> reqwest::Result<()> {
    while body.len() <= MAX_ERROR_BYTES
        && let Some(chunk) = reply.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}
