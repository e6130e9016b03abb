//! Where a server is, and how to get in.

use std::{fmt, time::Duration};

#[cfg(feature = "http")]
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::{
    child::Launch,
    error::{Error, ErrorKind},
};

pub(crate) struct Settings {
    pub(crate) place: Place,
    /// Its name in a file of servers.
    pub(crate) name: Option<String>,
    pub(crate) start_timeout: Duration,
    pub(crate) takes_forms: bool,
    /// A server's error can quote what it was sent.
    pub(crate) secrets: Vec<String>,
}

pub(crate) enum Place {
    Process(Launch),
    #[cfg(feature = "http")]
    Url(Address),
}

#[cfg(feature = "http")]
#[derive(Default)]
pub(crate) struct Address {
    pub(crate) url: String,
    pub(crate) token: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    #[cfg(feature = "oauth")]
    pub(crate) oauth: Option<std::panic::AssertUnwindSafe<Box<crate::oauth::OAuth>>>,
}

impl Settings {
    pub(crate) fn error(&self, kind: ErrorKind, why: &str) -> Error {
        Error::new(kind, self.without_secrets(&format!("the MCP server {self}: {why}")))
    }

    pub(crate) fn without_secrets(&self, message: &str) -> String {
        let mut message = message.to_owned();
        for secret in self.secrets.iter().filter(|secret| !secret.is_empty()) {
            message = message.replace(secret, "[redacted]");
        }
        // The SDK's errors quote the URL, whose query can be a secret.
        let words = message.split(' ').map(|word| match word.split_once('?') {
            Some((url, _)) if url.contains("://") => url,
            _ => word,
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// Without arguments or a query, where secrets can be.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            return write!(f, "`{name}`");
        }
        match &self.place {
            Place::Process(launch) => write!(f, "`{}`", launch.program.display()),
            #[cfg(feature = "http")]
            Place::Url(Address { url, .. }) => f.write_str(
                url.split('?').next().and_then(|bare| bare.rsplit('@').next()).unwrap_or_default(),
            ),
        }
    }
}

#[cfg(feature = "http")]
impl Address {
    pub(crate) fn config(&self) -> Result<StreamableHttpClientTransportConfig, String> {
        use reqwest::header::{HeaderName, HeaderValue};

        let mut config = StreamableHttpClientTransportConfig::with_uri(&*self.url);
        config.auth_header.clone_from(&self.token);
        for (name, value) in &self.headers {
            let (Ok(key), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(format!("the header {name:?} has a character that cannot be sent"));
            };
            value.set_sensitive(true);
            config.custom_headers.insert(key, value);
        }
        Ok(config)
    }
}
