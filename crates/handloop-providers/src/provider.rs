use std::{error::Error, fmt, mem, pin::Pin, sync::Arc};

use handloop::{
    Deltas, Model, ModelError, ModelErrorKind, ModelInfo, Request, Response, async_trait,
};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use crate::{
    http::{Connection, Failed, Retries, Transport},
    presets::Preset,
    rate::{Pass, RateLimit},
    secrets,
    target::Target,
};

const MAX_MESSAGE_BYTES: usize = 2000;
/// A request that is always refused while others are served, as for its size, must fail in the end.
const MAX_FREE_RETRIES: u32 = 10;
const BYTES_PER_TOKEN: usize = 4;

type Token = Result<String, Box<dyn Error + Send + Sync>>;
pub(crate) type TokenSource = dyn Fn() -> Pin<Box<dyn Future<Output = Token> + Send>> + Send + Sync;

/// A model behind an HTTP API. It streams, and retries what may pass.
///
/// Clones share their connections and [rate limit](crate::RateLimit). Keys never appear in its `Debug` text, errors or spans.
///
/// ```
/// use handloop::{Loop, Model};
///
/// let model = handloop_providers::model("ollama:qwen3:8b")?;
/// assert_eq!(model.info().name(), "qwen3:8b");
/// let agent = Loop::builder(model).build()?;
/// # Ok::<(), handloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Provider(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) preset: Preset,
    pub(crate) target: Target,
    pub(crate) info: ModelInfo,
    pub(crate) transport: Transport,
    pub(crate) retries: Retries,
    pub(crate) rate_limit: RateLimit,
    pub(crate) headers: HeaderMap,
    pub(crate) key: Option<String>,
    pub(crate) token_source: Option<Box<TokenSource>>,
    /// What a server could quote back in an error, besides the key.
    pub(crate) secrets: Vec<String>,
}

#[async_trait]
impl Model for Provider {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let Inner { rate_limit, retries: policy, .. } = &*self.0;
        let (mut retries, mut free_retries) = (0, 0);
        let mut served = rate_limit.served();
        let mut connection = Connection::Any;
        loop {
            let (pass, result) = self.0.attempt(connection, request, deltas).await;
            let failed = match result {
                Ok(response) => {
                    pass.served(response.usage().total());
                    return Ok(response);
                }
                Err(failed) => failed,
            };
            // While others are being served, a 429 only means that this request's turn has not come.
            let is_limited = failed.error.kind() == ModelErrorKind::RateLimit;
            let served_before = mem::replace(&mut served, rate_limit.served());
            let is_free = is_limited && served > served_before && free_retries < MAX_FREE_RETRIES;
            let made = if is_free { 0 } else { retries };
            match policy.pause(made, &failed) {
                Some(pause) if is_limited => {
                    pass.refused(pause, policy.longest_wait.saturating_mul(2))
                }
                _ => drop(pass),
            }
            let Some(wait) = policy.wait(made, &failed) else { return Err(failed.error) };
            if is_free {
                free_retries += 1;
            } else {
                retries += 1;
            }
            if failed.error.kind() == ModelErrorKind::Network {
                connection = Connection::New;
            }
            tracing::warn!(kind = ?failed.error.kind(), ?wait, retries, "trying the request again");
            deltas.reset();
            tokio::time::sleep(wait).await;
        }
    }

    fn info(&self) -> ModelInfo {
        self.0.info.clone()
    }
}

impl Inner {
    async fn attempt(
        &self,
        connection: Connection,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> (Pass<'_>, Result<Response, Failed>) {
        let (body, decoder) = self.preset.protocol.begin(&self.target, request);
        let bytes: usize = body.iter().map(|chunk| chunk.len()).sum();
        let pass = self.rate_limit.admit((bytes / BYTES_PER_TOKEN) as u64).await;
        // A token that was fetched before a long wait could have expired.
        let (headers, token) = match self.authorised().await {
            Ok(authorised) => authorised,
            Err(error) => return (pass, Err(error.into())),
        };
        let mut result = self.transport.exchange(connection, headers, body, decoder, deltas).await;
        if let Err(failed) = &mut result {
            failed.error = self.explained(&failed.error, token.as_ref());
        }
        (pass, result)
    }

    /// The headers for one attempt, and the host's token if that is among them.
    async fn authorised(&self) -> Result<(HeaderMap, Option<String>), ModelError> {
        let mut headers = self.headers.clone();
        let Some(source) = &self.token_source else { return Ok((headers, None)) };
        let token = source().await.map_err(|cause| {
            let message = format!("the host gave no token: {cause}");
            ModelError::new(ModelErrorKind::Auth, message).with_source(cause)
        })?;
        // Where a provider takes tokens at all, it takes them in this way.
        headers.insert(AUTHORIZATION, secret_header("Bearer ", &token)?);
        Ok((headers, Some(token)))
    }

    /// The error without secrets or control characters, and with advice on a missing key.
    fn explained(&self, error: &ModelError, token: Option<&String>) -> ModelError {
        let key = token.or(self.key.as_ref());
        let mut message = secrets::redacted(error.message(), self.secrets.iter().chain(key));
        if message.len() > MAX_MESSAGE_BYTES {
            message.replace_range(message.floor_char_boundary(MAX_MESSAGE_BYTES).., "…");
        }
        if error.kind() == ModelErrorKind::Auth
            && key.is_none()
            && let Some(variable) = self.preset.key_variable
        {
            message += &format!(" (no key was sent; set {variable})");
        }
        error.clone().with_message(message.replace(char::is_control, " "))
    }
}

/// A header's value that `Debug` does not show.
pub(crate) fn secret_header(prefix: &str, key: &str) -> Result<HeaderValue, ModelError> {
    let mut value = HeaderValue::try_from(format!("{prefix}{}", key.trim())).map_err(|_| {
        ModelError::new(
            ModelErrorKind::Auth,
            "the key has a line break or a control character in it",
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("provider", &self.0.preset.name)
            .field("model", &self.0.target.model)
            .field("url", &self.0.transport.address.to_string())
            .finish_non_exhaustive()
    }
}
