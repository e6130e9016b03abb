//! The way to a server at a URL.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::{StreamExt, TryStreamExt};
use handloop::serde_json;
use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};

use crate::screening;

/// The SDK's own limit on a reply.
const MAX_BODY_BYTES: usize = 16 << 20;

pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<reqwest::Error>;

/// The SDK's use of reqwest, with what comes back [screened](screening).
#[derive(Clone)]
pub(crate) struct Http {
    client: reqwest::Client,
    /// Whether the server has answered with plain JSON, which the SDK parses before we can see it.
    answers_in_json: Arc<AtomicBool>,
}

impl Http {
    pub(crate) fn new(url: &str) -> Result<Self, String> {
        // A redirect could carry the token away, and a reused connection stalls on a half-read stream.
        let builder = reqwest::Client::builder().pool_max_idle_per_host(0);
        let builder = builder.redirect(reqwest::redirect::Policy::custom(|attempt| {
            let stays =
                attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
            if stays && attempt.previous().len() <= 5 { attempt.follow() } else { attempt.stop() }
        }));
        // The SDK's own client panics on a machine without root certificates.
        let builder = if url.starts_with("http://") { builder.tls_certs_only([]) } else { builder };
        let client = builder.build().map_err(|why| format!("there is no HTTP client: {why:?}"))?;
        Ok(Self { client, answers_in_json: Arc::default() })
    }

    /// Sends a request for the list of tools, and screens the reply. `None` leaves it to the SDK.
    async fn list_tools(&self, request: reqwest::RequestBuilder) -> Option<ServerJsonRpcMessage> {
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        let mut response = request.send().await.ok()?.error_for_status().ok()?;
        if !response.headers().get("content-type")?.as_bytes().starts_with(b"application/json") {
            return None;
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.ok()? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return None;
            }
        }
        serde_json::from_slice(&screening::replacement(&body).map_or(body, String::into_bytes)).ok()
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        if let ClientJsonRpcMessage::Request(sent) = &message
            && matches!(sent.request, ClientRequest::ListToolsRequest(_))
            && self.answers_in_json.load(Ordering::Relaxed)
        {
            let mut request = self.client.post(&*uri).json(&message);
            request = request.headers(headers.clone().into_iter().collect());
            if let Some(session) = &session {
                request = request.header("mcp-session-id", &**session);
            }
            if let Some(token) = &token {
                request = request.bearer_auth(token);
            }
            if let Some(reply) = self.list_tools(request).await {
                return Ok(StreamableHttpPostResponse::Json(reply, None));
            }
        }
        match self.client.post_message(uri, message, session, token, headers).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                Ok(StreamableHttpPostResponse::Sse(screened(events), session))
            }
            json @ StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Response(_), _) => {
                self.answers_in_json.store(true, Ordering::Relaxed);
                Ok(json)
            }
            other => Ok(other),
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        self.client.get_stream(uri, session, last_event, token, headers).await.map(screened)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.client.delete_session(uri, session, token, headers).await
    }
}

fn screened(events: BoxedSseResponse) -> BoxedSseResponse {
    let events = events.map_ok(|mut event| {
        if let Some(other) =
            event.data.as_ref().and_then(|data| screening::replacement(data.as_bytes()))
        {
            event.data = Some(other);
        }
        event
    });
    events.boxed()
}
