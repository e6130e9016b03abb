use std::{error::Error, fmt, sync::Arc, time::Duration};

use handloop::{ModelError, ModelErrorKind, ModelInfo};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use crate::{
    http::{Address, Limits, Network, Retries, Transport},
    presets::{self, KeyHeader, Preset},
    provider::{Inner, Provider, TokenSource, secret_header},
    rate::RateLimit,
    target::Target,
};

/// Sets up a [`Provider`]. Start with [`Provider::builder`].
///
/// ```
/// use handloop::Model;
/// use handloop_providers::Provider;
///
/// let model = Provider::builder("vllm:my-model")
///     .base_url("http://127.0.0.1:8000/v1")
///     .context_window(32_768)
///     .body_field("top_k", 20)
///     .build()?;
/// assert_eq!(model.info().context_window(), Some(32_768));
/// # Ok::<(), handloop::ModelError>(())
/// ```
#[must_use]
#[derive(Default)]
pub struct ProviderBuilder {
    spec: String,
    base_url: Option<String>,
    key: Option<String>,
    token_source: Option<Box<TokenSource>>,
    headers: Vec<(String, String)>,
    extra_fields: Map<String, Value>,
    context_window: Option<u64>,
    network: Network,
    retries: Retries,
    rate_limit: RateLimit,
    limits: Limits,
}

impl Provider {
    /// Starts to set up the model that `provider:name` names, such as `ollama:qwen3:8b`.
    pub fn builder(spec: &str) -> ProviderBuilder {
        ProviderBuilder { spec: spec.into(), ..ProviderBuilder::default() }
    }
}

impl ProviderBuilder {
    /// Sets the server's address, up to and including `/v1` or `/v1beta`. A key is then optional,
    /// but one in the provider's variable is still sent.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the key, in place of the provider's variable. An empty one sends none.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Gets a bearer token before each attempt, in place of a key. Caching it is up to `source`.
    pub fn token_source<F, E>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        self.token_source = Some(Box::new(move || {
            let token = source();
            Box::pin(async move { token.await.map_err(Into::into) })
        }));
        self
    }

    /// Adds a header to each request, or replaces one of ours. Its value is treated as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a field to each request's body. An object merges with ours of that name, null removes
    /// ours, and a list of `tools` is added to the loop's.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.extra_fields.insert(name.into(), value.into());
        self
    }

    /// Sets the model's context window in tokens, which servers do not report. Output budgets
    /// shrink to fit a small one.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.context_window = Some(tokens);
        self
    }

    /// Sends all requests through an HTTP or SOCKS proxy. Without this, `HTTPS_PROXY`, `HTTP_PROXY` and
    /// `NO_PROXY` apply, except to loopback addresses.
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.network.proxy = Some(url.into());
        self
    }

    /// Trusts the certificates in this PEM text as well as the system's.
    pub fn root_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.network.root_certificates.push(pem.into());
        self
    }

    /// Sets how often a [transient](ModelError::is_transient) failure is tried again. The default
    /// is 3. Set 0 where something else retries.
    ///
    /// Up to ten 429s do not count, if other requests under its [limit](Self::rate_limit) get through.
    pub fn retries(mut self, count: u32) -> Self {
        self.retries.count = count;
        self
    }

    /// Sets the first wait between tries, which then doubles, and the longest. A server that asks
    /// for a longer one is not tried again. The defaults are 0.5 s and 60 s.
    pub fn retry_waits(mut self, first: Duration, longest: Duration) -> Self {
        self.retries.first_wait = first;
        self.retries.longest_wait = longest;
        self
    }

    /// Holds its requests to a limit, which other providers can share.
    pub fn rate_limit(mut self, limit: RateLimit) -> Self {
        self.rate_limit = limit;
        self
    }

    /// Sets how long the server may send nothing. The default is 120 s.
    pub fn silence_timeout(mut self, timeout: Duration) -> Self {
        self.limits.silence = timeout;
        self
    }

    /// Sets how long one reply may go on. The default is an hour.
    pub fn reply_timeout(mut self, timeout: Duration) -> Self {
        self.limits.reply_time = timeout;
        self
    }

    /// Sets the size of the largest event in a stream. The default is 16 MiB.
    pub fn max_event_bytes(mut self, bytes: usize) -> Self {
        self.limits.event_bytes = bytes;
        self
    }

    /// Sets the size of the largest reply. The default is 64 MiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.limits.reply_bytes = bytes;
        self
    }

    /// Makes the model. Nothing is sent yet.
    ///
    /// # Errors
    /// If the provider is unknown, a key is needed and not set, or an address, header,
    /// certificate or rate limit is malformed.
    pub fn build(self) -> Result<Provider, ModelError> {
        let invalid = |problem| ModelError::new(ModelErrorKind::BadRequest, problem);
        let (preset, model) = parse(&self.spec).map_err(invalid)?;
        let address = self.address(&preset, model).map_err(invalid)?;
        self.rate_limit.check().map_err(invalid)?;
        let key = self.key(&preset)?;
        let headers = self.headers(&preset, key.as_deref())?;
        let host = address.host();
        let target = Target {
            model: model.into(),
            origin: format!("{}@{host}", preset.name),
            quirks: preset.quirks_at(host),
            extra_fields: self.extra_fields,
        };
        let mut info = ModelInfo::new(preset.vendor.unwrap_or(preset.name), model);
        if let Some(tokens) = self.context_window {
            info = info.with_context_window(tokens);
        }
        let header_values =
            self.headers.iter().filter_map(|(_, value)| value.split_whitespace().next_back());
        Ok(Provider(Arc::new(Inner {
            secrets: header_values.map(Into::into).chain(address.secrets()).collect(),
            info,
            transport: Transport::new(address, &self.network, self.limits).map_err(invalid)?,
            retries: self.retries,
            rate_limit: self.rate_limit,
            token_source: self.token_source,
            preset,
            target,
            headers,
            key,
        })))
    }

    fn address(&self, preset: &Preset, model: &str) -> Result<Address, String> {
        let base = self.base_url.as_deref().unwrap_or(preset.base_url).trim();
        if base.is_empty() {
            return Err(format!(
                "`{}` needs a base URL, such as https://HOST/openai/v1",
                preset.name
            ));
        }
        let rule = "the base URL must be an address such as https://HOST/v1 or http://HOST:PORT/v1";
        Address::new(base, &preset.protocol.path(model)).ok_or(rule.into())
    }

    /// Of two with one name, the later wins.
    fn headers(&self, preset: &Preset, key: Option<&str>) -> Result<HeaderMap, ModelError> {
        const USUAL: [(&str, &str); 3] = [
            ("user-agent", concat!("handloop/", env!("CARGO_PKG_VERSION"))),
            ("accept", "*/*"),
            ("content-type", "application/json"),
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in USUAL.iter().chain(preset.protocol.headers()) {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(key) = key {
            match preset.key_header {
                KeyHeader::Bearer => headers.insert(AUTHORIZATION, secret_header("Bearer ", key)?),
                KeyHeader::Named(name) => headers.insert(name, secret_header("", key)?),
            };
        }
        for (name, value) in &self.headers {
            let malformed = || {
                let problem = format!("the header {name:?} has a malformed name or value");
                ModelError::new(ModelErrorKind::BadRequest, problem)
            };
            let name = HeaderName::try_from(name).map_err(|_| malformed())?;
            headers.insert(name, secret_header("", value).map_err(|_| malformed())?);
        }
        Ok(headers)
    }

    fn key(&self, preset: &Preset) -> Result<Option<String>, ModelError> {
        let is_filled = |key: &String| !key.trim().is_empty();
        if self.token_source.is_some() {
            return Ok(None);
        }
        if self.key.is_some() {
            return Ok(self.key.clone().filter(is_filled));
        }
        let Some(variable) = preset.key_variable else { return Ok(None) };
        let key = std::env::var(variable).ok().filter(is_filled);
        if key.is_none() && self.base_url.is_none() {
            let message = format!("`{}` needs a key: set {variable}", preset.name);
            return Err(ModelError::new(ModelErrorKind::Auth, message));
        }
        Ok(key)
    }
}

fn parse(spec: &str) -> Result<(Preset, &str), String> {
    let known = || presets::all().map(|preset| preset.name).collect::<Vec<_>>().join(", ");
    let parts = spec.split_once(':').map(|(provider, model)| (provider, model.trim()));
    let Some((provider, model)) = parts.filter(|(_, model)| !model.is_empty()) else {
        return Err(format!(
            "{spec:?} is not in the form `provider:name`; the providers are {}",
            known()
        ));
    };
    let unknown = || format!("there is no provider {provider:?}; the providers are {}", known());
    Ok((Preset::find(provider).ok_or_else(unknown)?, model))
}

impl fmt::Debug for ProviderBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderBuilder").field("spec", &self.spec).finish_non_exhaustive()
    }
}
