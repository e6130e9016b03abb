//! The way to a server: straight or through a proxy, with or without TLS.

use std::{error::Error, future::poll_fn, time::Duration};

use bytes::Bytes;
use hyper::{
    HeaderMap, Method, Request, Uri,
    header::PROXY_AUTHORIZATION,
    rt::{Read, Write},
};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::{Intercept, Matcher},
};
use tokio::time::timeout;
use tower_service::Service;

use super::{Address, body::Chunks, tls::Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Routers forget a connection that is quiet, as one is while its model thinks.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) type BoxError = Box<dyn Error + Send + Sync>;

pub(super) trait Stream: Read + Write + Send + Unpin + 'static {}
impl<S: Read + Write + Send + Unpin + 'static> Stream for S {}

/// The host's say in it.
#[derive(Default)]
pub(crate) struct Network {
    pub(crate) proxy: Option<String>,
    pub(crate) root_certificates: Vec<Vec<u8>>,
}

pub(crate) struct Route {
    server: Uri,
    proxy: Option<Intercept>,
    tcp: HttpConnector,
    tls: Tls,
}

impl Network {
    pub(crate) fn route(&self, address: &Address) -> Result<Route, String> {
        let server = address.uri.clone();
        // No error quotes the proxy's address, which can hold a password.
        let proxy = match &self.proxy {
            Some(proxy) => {
                // All but the last `@` are part of the password.
                let proxy =
                    proxy.trim().replacen('@', "%40", proxy.matches('@').count().saturating_sub(1));
                let proxy = Matcher::builder().all(proxy).build().intercept(&server);
                Some(proxy.ok_or("the proxy's address is not a URL")?)
            }
            None if address.is_loopback() => None,
            None => Matcher::from_env().intercept(&server),
        };
        let scheme = proxy.as_ref().and_then(|proxy| proxy.uri().scheme_str());
        if scheme.is_some_and(|it| !it.starts_with("http")) {
            return Err("the proxy is a SOCKS one, and only HTTP proxies work".into());
        }
        let tls = Tls::new(is_https(&server) || scheme == Some("https"), &self.root_certificates)?;

        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // This one is shared out among a name's addresses.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(KEEPALIVE * 4));
        Ok(Route { server, proxy, tcp, tls })
    }
}

impl Route {
    pub(super) async fn open(&self) -> Result<Box<dyn Stream>, BoxError> {
        let opened = timeout(CONNECT_TIMEOUT, self.reach()).await;
        opened.map_err(|_| format!("no answer in {CONNECT_TIMEOUT:?}"))?
    }

    pub(super) fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    async fn reach(&self) -> Result<Box<dyn Stream>, BoxError> {
        let straight = self.tls.over(self.tcp.clone());
        match &self.proxy {
            None => connect(straight, &self.server).await,
            Some(proxy) if !is_https(&self.server) => connect(straight, proxy.uri()).await,
            Some(proxy) => {
                let tunnel = Tunnel::new(proxy.uri().clone(), straight);
                let tunnel =
                    proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                connect(self.tls.over(tunnel), &self.server).await
            }
        }
    }

    /// Outside a tunnel, a proxy reads the request: it gets the whole address, and its password.
    pub(super) fn post(&self, mut headers: HeaderMap, body: Vec<Bytes>) -> Request<Chunks> {
        let mut request = Request::new(Chunks::new(body));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = match self.proxy.as_ref().filter(|_| !is_https(&self.server)) {
            Some(proxy) => {
                headers.extend(proxy.basic_auth().map(|it| (PROXY_AUTHORIZATION, it.clone())));
                self.server.clone()
            }
            None => self.server.path_and_query().cloned().map(Uri::from).unwrap_or_default(),
        };
        *request.headers_mut() = headers;
        request
    }
}

async fn connect<C>(mut connector: C, to: &Uri) -> Result<Box<dyn Stream>, BoxError>
where
    C: Service<Uri, Response: Stream, Error: Into<BoxError>>,
{
    poll_fn(|cx| connector.poll_ready(cx)).await.map_err(Into::into)?;
    Ok(Box::new(connector.call(to.clone()).await.map_err(Into::into)?))
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}
