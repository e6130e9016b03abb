//! How the HTTP client is set up: its timeouts, pool, proxy and roots of trust.

use std::{error::Error, time::Duration};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{
    Client, ClientBuilder, NoProxy, Proxy,
    header::{ACCEPT_ENCODING, HeaderMap, HeaderValue},
    redirect::Policy,
};
use tower::{Service, ServiceExt, layer::layer_fn, limit::ConcurrencyLimit, service_fn};

use super::{
    address::Address,
    middleware::{Middleware, Next},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Routers forget a connection that is quiet, as one is while its model thinks.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// It is also below the hundred or so requests that servers take at once on an HTTP/2 connection.
pub(super) const LASTING_CONNECTIONS: usize = 64;
const MAX_DESCRIPTORS: usize = 1 << 20;
const BRIEF_IDLE: Duration = Duration::from_secs(2);
/// It must not quote the address, which can hold a password.
const BAD_PROXY: &str = "the proxy's address is not a URL with http, https, socks4 or socks5";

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
            silence: Duration::from_secs(600),
            reply_time: Duration::from_secs(3600),
            event_bytes: 16 << 20,
            reply_bytes: 64 << 20,
        }
    }
}

/// How a client keeps connections for later requests.
#[derive(Clone, Copy)]
pub(super) enum Pool {
    /// For 90 seconds, and with one connection for all if the server has HTTP/2.
    Lasting,
    /// For the step or two of a burst. Each holds a file descriptor, which the host then needs back.
    Brief,
}

/// The host's say in how a server is reached.
#[derive(Default)]
pub(crate) struct Network {
    pub(crate) proxy: Option<String>,
    pub(crate) root_certificates: Vec<Vec<u8>>,
    pub(crate) client_certificate: Option<Vec<u8>>,
    /// The last comes first.
    pub(crate) middleware: Vec<Middleware>,
}

impl Network {
    /// How a cloud's requests for credentials go. `None` if the host has said nothing, so that the cloud's own client will do.
    pub(crate) fn for_credentials(&self) -> Result<Option<Next>, String> {
        let has_tls = !self.root_certificates.is_empty() || self.client_certificate.is_some();
        if self.proxy.is_none() && !has_tls && self.middleware.is_empty() {
            return Ok(None);
        }
        let mut builder =
            Client::builder().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        if let Some(proxy) = &self.proxy {
            // A machine's own service for credentials is beyond any proxy's reach.
            let direct =
                NoProxy::from_string("localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/32");
            builder =
                builder.proxy(Proxy::all(proxy.trim()).map_err(|_| BAD_PROXY)?.no_proxy(direct));
        }
        let client = self
            .with_roots(builder, true)?
            .build()
            .map_err(|error| format!("no HTTPS: {}", causes(&error)))?;
        Ok(Some(Next { client, middleware: self.middleware.clone() }))
    }

    pub(super) fn client(&self, address: &Address, pool: Pool) -> Result<Client, String> {
        let mut builder = Client::builder()
            .redirect(Policy::none())
            // A proxy that compresses a stream holds it back. One that does so unasked is still read.
            .default_headers(HeaderMap::from_iter([(
                ACCEPT_ENCODING,
                HeaderValue::from_static("identity"),
            )]))
            .connect_timeout(CONNECT_TIMEOUT)
            .connector_layer(layer_fn(few_at_once))
            .tcp_keepalive(KEEPALIVE);
        builder = match pool {
            Pool::Lasting => builder.pool_max_idle_per_host(LASTING_CONNECTIONS),
            Pool::Brief => builder
                .http1_only()
                .pool_idle_timeout(BRIEF_IDLE)
                .pool_max_idle_per_host(descriptors() / 8),
        };
        #[cfg(target_os = "linux")]
        {
            // The default would cut short the keepalive's three tries.
            builder = builder.tcp_user_timeout(KEEPALIVE * 4);
        }
        if let Some(proxy) = &self.proxy {
            // reqwest accepts a scheme that it does not know, and then goes round the proxy.
            if self.proxy_scheme(address).is_none() {
                return Err(BAD_PROXY.into());
            }
            let proxy = Proxy::all(proxy.trim()).map_err(|_| BAD_PROXY)?;
            builder = builder.proxy(proxy);
        } else if address.is_loopback() {
            builder = builder.no_proxy();
        }
        let needs_tls =
            address.is_https() || self.proxy_scheme(address).as_deref() == Some("https");
        let builder = self.with_roots(builder, needs_tls)?;
        builder.build().map_err(|error| format!("no HTTPS: {}", causes(&error)))
    }

    /// The scheme of the proxy through which the server is reached, if there is one.
    pub(super) fn proxy_scheme(&self, address: &Address) -> Option<String> {
        let matcher = match &self.proxy {
            Some(proxy) => Matcher::builder().all(proxy.trim()).build_lossy(),
            None if address.is_loopback() => return None,
            None => Matcher::from_env(),
        };
        let proxy = matcher.intercept(&address.to_string().parse().ok()?)?;
        proxy.uri().scheme_str().map(String::from)
    }

    #[cfg(feature = "tls")]
    fn with_roots(
        &self,
        mut builder: ClientBuilder,
        needs_tls: bool,
    ) -> Result<ClientBuilder, String> {
        if let Some(pem) = &self.client_certificate {
            let malformed = |_| "the client certificate must be PEM text with a certificate and its key, unencrypted";
            builder = builder.identity(reqwest::Identity::from_pem(pem).map_err(malformed)?);
        }
        let mut roots = Vec::new();
        for pem in &self.root_certificates {
            let found = reqwest::Certificate::from_pem_bundle(pem).unwrap_or_default();
            if found.is_empty() {
                return Err("a root certificate is not in PEM form".into());
            }
            roots.extend(found);
        }
        if !needs_tls {
            // Reading the system's roots takes time, and fails on a machine that has none.
            return Ok(builder.tls_certs_only([]));
        }
        Ok(builder.tls_certs_merge(roots))
    }

    #[cfg(not(feature = "tls"))]
    fn with_roots(&self, builder: ClientBuilder, needs_tls: bool) -> Result<ClientBuilder, String> {
        if needs_tls || !self.root_certificates.is_empty() || self.client_certificate.is_some() {
            return Err("HTTPS needs the `tls` feature of handloop-providers".into());
        }
        Ok(builder)
    }
}

/// How many requests can be open besides the lasting ones. Together they take half of the file descriptors.
/// Idle and opening connections take up to a quarter, and the rest stay the host's.
pub(super) fn brief_connections() -> usize {
    (descriptors() / 2).saturating_sub(LASTING_CONNECTIONS).max(1)
}

/// Limits the connections that are opening. One goes on opening even if its request has been given another.
fn few_at_once<S, Destination: Send>(
    connector: S,
) -> impl Service<Destination, Response = S::Response, Error = S::Error, Future: Send> + Clone
where
    S: Service<Destination, Future: Send> + Clone + Send,
{
    let limited = ConcurrencyLimit::new(connector, descriptors().div_ceil(32));
    // The wait for a turn is then part of the call, which is all that the timeout covers.
    service_fn(move |destination| limited.clone().oneshot(destination))
}

fn descriptors() -> usize {
    #[cfg(unix)]
    if let Ok(limit) = rlimit::Resource::NOFILE.get_soft() {
        return limit.min(MAX_DESCRIPTORS as u64) as usize;
    }
    MAX_DESCRIPTORS
}

/// The two innermost causes. Those around them only name the layers of the client.
pub(super) fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let chain: Vec<_> = chain.map(ToString::to_string).collect();
    chain[chain.len().saturating_sub(2)..].join(": ")
}

/// Whether the server's certificate was refused.
#[cfg(feature = "tls")]
pub(super) fn is_untrusted(error: &(dyn Error + 'static)) -> bool {
    if let Some(tls) = error.downcast_ref::<rustls::Error>() {
        use rustls::Error::{InvalidCertificate, NoCertificatesPresented};
        return matches!(tls, InvalidCertificate(_) | NoCertificatesPresented);
    }
    // An I/O error's `source` skips the error that it wraps.
    match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(wrapped) => is_untrusted(wrapped),
        None => error.source().is_some_and(is_untrusted),
    }
}

#[cfg(not(feature = "tls"))]
pub(super) fn is_untrusted(_: &(dyn Error + 'static)) -> bool {
    false
}
