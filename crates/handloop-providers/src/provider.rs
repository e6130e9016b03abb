use std::{error::Error, fmt, pin::Pin, sync::Arc};

use handloop::{
    Deltas, Model, ModelError, ModelErrorKind, ModelInfo, Request, Response, async_trait,
};
use hyper::header::{HeaderMap, HeaderValue};

use crate::{
    ProviderBuilder, failure,
    http::{
        Transport,
        retry::{Failed, Retries},
    },
    presets::Preset,
    protocol::Target,
};

type Token = Result<String, Box<dyn Error + Send + Sync>>;
pub(crate) type TokenSource = dyn Fn() -> Pin<Box<dyn Future<Output = Token> + Send>> + Send + Sync;

/// A model behind an HTTP API. It streams, and retries what may pass.
///
/// Clones share their connections. Keys never appear in its `Debug` text, errors or spans.
#[derive(Clone)]
pub struct Provider(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) preset: Preset,
    pub(crate) target: Target,
    pub(crate) info: ModelInfo,
    pub(crate) transport: Transport,
    pub(crate) retries: Retries,
    pub(crate) headers: HeaderMap,
    pub(crate) key: Option<String>,
    pub(crate) token_source: Option<Box<TokenSource>>,
    /// What a server could quote back in an error, besides the key.
    pub(crate) secrets: Vec<String>,
}

impl Provider {
    /// Starts to set up the model that `provider:name` names, such as `ollama:qwen3:8b`.
    pub fn builder(spec: &str) -> ProviderBuilder {
        ProviderBuilder::new(spec)
    }
}

#[async_trait]
impl Model for Provider {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let mut retries = 0;
        loop {
            let failed = match self.0.attempt(request, deltas).await {
                Ok(response) => return Ok(response),
                Err(failed) => failed,
            };
            let Some(wait) = self.0.retries.wait(retries, &failed) else {
                return Err(failed.error);
            };
            retries += 1;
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
    async fn attempt(&self, request: Request<'_>, deltas: Deltas<'_>) -> Result<Response, Failed> {
        let token = match &self.token_source {
            Some(source) => Some(source().await.map_err(|cause| {
                ModelError::new(ModelErrorKind::Auth, format!("the host gave no token: {cause}"))
            })?),
            None => None,
        };
        let mut headers = self.headers.clone();
        if let Some(token) = &token {
            // Where a provider takes tokens at all, it takes them in this way.
            headers.insert("authorization", key_header("Bearer ", token)?);
        }
        let (body, decoder) = self.preset.protocol.begin(&self.target, request);
        self.transport.exchange(headers, body, decoder, deltas).await.map_err(|mut failed| {
            failed.error = self.explained(&failed.error, token.as_ref());
            failed
        })
    }

    /// The error without secrets or control characters, and with advice on a missing key.
    fn explained(&self, error: &ModelError, token: Option<&String>) -> ModelError {
        let key = token.or(self.key.as_ref());
        let mut message = error.message().to_owned();
        // A shorter one is a placeholder, and replacing it would garble the message.
        for secret in self.secrets.iter().chain(key).filter(|secret| secret.trim().len() >= 4) {
            message = message.replace(secret.trim(), "[redacted]");
        }
        if let (ModelErrorKind::Auth, None, Some(variable)) =
            (error.kind(), key, self.preset.key_variable)
        {
            message += &format!(" (no key was sent; set {variable})");
        }
        failure::reworded(error, message.replace(char::is_control, " "))
    }
}

pub(crate) fn key_header(prefix: &str, key: &str) -> Result<HeaderValue, ModelError> {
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
