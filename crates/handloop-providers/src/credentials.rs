//! Proof of who is asking, where that is not one fixed key.

use std::error::Error;

use bytes::Bytes;
use handloop::{ModelError, ModelErrorKind, async_trait};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

#[async_trait]
pub(crate) trait Credentials: Send + Sync {
    /// The headers for one attempt. Their values are taken to be secrets.
    async fn headers(&self, url: &str, body: &[Bytes]) -> Result<HeaderMap, ModelError>;
}

/// The host's source of bearer tokens.
pub(crate) struct TokenSource<F>(pub(crate) F);

#[async_trait]
impl<F, Token, E> Credentials for TokenSource<F>
where
    F: Fn() -> Token + Send + Sync,
    Token: Future<Output = Result<String, E>> + Send,
    E: Into<BoxError>,
{
    async fn headers(&self, _: &str, _: &[Bytes]) -> Result<HeaderMap, ModelError> {
        bearer(&self.0().await.map_err(|cause| missing("the host gave no token", cause))?)
    }
}

pub(crate) fn bearer(token: &str) -> Result<HeaderMap, ModelError> {
    Ok(HeaderMap::from_iter([(AUTHORIZATION, secret_header("Bearer ", token)?)]))
}

pub(crate) fn missing(what: &str, cause: impl Into<BoxError>) -> ModelError {
    let cause = cause.into();
    ModelError::new(ModelErrorKind::Auth, format!("{what}: {cause}")).with_source(cause)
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
