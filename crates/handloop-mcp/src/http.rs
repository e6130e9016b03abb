//! The way to a server at a URL.

use std::{collections::HashMap, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        StreamableHttpClientTransport,
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
            StreamableHttpPostResponse,
        },
    },
};

use crate::unreadable;

type Headers = HashMap<HeaderName, HeaderValue>;
type Failure = StreamableHttpError<reqwest::Error>;

/// The SDK's use of reqwest, with [unreadable] replies turned into errors.
#[derive(Clone)]
pub(crate) struct Client(reqwest::Client);

pub(crate) fn transport(
    url: &str,
    token: Option<&String>,
) -> Result<StreamableHttpClientTransport<Client>, String> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    if let Some(token) = token {
        config = config.auth_header(token);
    }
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
    Ok(StreamableHttpClientTransport::with_client(Client(client), config))
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        match self.0.post_message(uri, message, session, token, headers).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                Ok(StreamableHttpPostResponse::Sse(screened(events), session))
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
        self.0.get_stream(uri, session, last_event, token, headers).await.map(screened)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.0.delete_session(uri, session, token, headers).await
    }
}

fn screened(events: BoxedSseResponse) -> BoxedSseResponse {
    let events = events.map_ok(|mut event| {
        if let Some(error) =
            event.data.as_ref().and_then(|data| unreadable::replacement(data.as_bytes()))
        {
            event.data = Some(error);
        }
        event
    });
    events.boxed()
}
