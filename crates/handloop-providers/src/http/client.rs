//! Setting up the HTTP client, and explaining its failures.

use std::{error::Error, net::IpAddr, time::Duration};

use handloop::{ModelError, ModelErrorKind as Kind};
use reqwest::{Client, Proxy, Url, redirect};

use super::shown;

#[derive(Default)]
pub(crate) struct Network {
    pub(crate) proxy: Option<String>,
    pub(crate) root_certificates: Vec<Vec<u8>>,
}

impl Network {
    pub(crate) fn client(&self, url: &Url) -> Result<Client, String> {
        let mut builder = Client::builder()
            .user_agent(concat!("handloop/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .redirect(redirect::Policy::none());
        if let Some(proxy) = &self.proxy {
            // The error would quote the address, which can hold a password.
            builder = builder.proxy(Proxy::all(proxy).or(Err("the proxy's address is not a URL"))?);
        } else if is_loopback(url) {
            builder = builder.no_proxy();
        }
        self.secure(builder, url)?
            .build()
            .map_err(|error| format!("no HTTP client: {}", causes(&error)))
    }

    #[cfg(feature = "tls")]
    fn secure(
        &self,
        builder: reqwest::ClientBuilder,
        url: &Url,
    ) -> Result<reqwest::ClientBuilder, String> {
        let mut roots = Vec::new();
        for pem in &self.root_certificates {
            let found = reqwest::Certificate::from_pem_bundle(pem).ok().filter(|it| !it.is_empty());
            roots.extend(found.ok_or("a root certificate is not in PEM form")?);
        }
        // Reading the system's roots takes time, and fails on a machine that has none.
        let is_plain = url.scheme() == "http" && is_loopback(url) && self.proxy.is_none();
        Ok(if is_plain { builder.tls_certs_only(roots) } else { builder.tls_certs_merge(roots) })
    }

    #[cfg(not(feature = "tls"))]
    fn secure(
        &self,
        builder: reqwest::ClientBuilder,
        url: &Url,
    ) -> Result<reqwest::ClientBuilder, String> {
        match url.scheme() == "https" || !self.root_certificates.is_empty() {
            true => Err("HTTPS needs the `tls` feature of handloop-providers".into()),
            false => Ok(builder),
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub(super) fn failure(url: &Url, error: reqwest::Error) -> ModelError {
    let (url, could_connect) = (shown(url), !error.is_connect());
    let causes = causes(&error.without_url());
    if causes.contains("certificate") {
        // Trying again will not make it trusted.
        ModelError::new(Kind::Other, format!("cannot trust {url}: {causes}"))
    } else if could_connect {
        ModelError::new(Kind::Network, format!("the connection to {url} failed: {causes}"))
    } else {
        let advice = "check the base URL and that the server is running";
        ModelError::new(Kind::Network, format!("cannot connect to {url}: {causes}; {advice}"))
    }
}

/// The two innermost causes. Those around them only name the layers of the client.
fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let chain: Vec<_> = chain.map(ToString::to_string).collect();
    chain[chain.len().saturating_sub(2)..].join(": ")
}
