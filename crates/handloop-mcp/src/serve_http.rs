//! Our server over streamable HTTP.

use std::{net::TcpListener, sync::Arc};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::any,
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use subtle::ConstantTimeEq;

use crate::{
    error::{Error, ErrorKind},
    server::Server,
};

impl Server {
    /// Serves any number of clients at `/mcp`, until the future is dropped.
    ///
    /// With a `bearer_token`, a client must send that. Without one it can listen only on loopback, and
    /// answers only to loopback's names. A web page is refused either way. There is no TLS, so put a
    /// proxy in front of it on a network.
    ///
    /// ```no_run
    /// # async fn example(server: handloop_mcp::Server) -> Result<(), Box<dyn std::error::Error>> {
    /// server.serve_http(std::net::TcpListener::bind("127.0.0.1:8765")?, None).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the listener cannot be used, the token is empty, or there is none and others could connect.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        bearer_token: Option<&str>,
    ) -> Result<(), Error> {
        let failed = |why| Error::new(ErrorKind::Connection, format!("cannot serve MCP: {why}"));
        let address = listener.local_addr().map_err(failed)?;
        let mut config = StreamableHttpServerConfig::default().enforce_origin_validation();
        match bearer_token {
            Some("") => return Err(Error::new(ErrorKind::Config, "the bearer token is empty")),
            Some(_) => config = config.disable_allowed_hosts(),
            None if address.ip().is_loopback() => {
                config.allowed_hosts.push(address.ip().to_string())
            }
            None => {
                let why = format!(
                    "anyone who can reach {address} could call the tools; give a bearer token"
                );
                return Err(Error::new(ErrorKind::Config, why));
            }
        }
        let _ends_sessions = config.cancellation_token.clone().drop_guard();
        let sessions = Arc::new(LocalSessionManager::default());
        let service =
            StreamableHttpService::new(move || Ok(self.for_new_session()), sessions, config);
        let token = bearer_token.map(String::from);
        let respond = async move |request: Request| {
            if token.is_some_and(|token| !bears(&request, &token)) {
                return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")])
                    .into_response();
            }
            service.handle(request).await.into_response()
        };
        listener.set_nonblocking(true).map_err(failed)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(failed)?;
        axum::serve(listener, Router::new().route("/mcp", any(respond))).await.map_err(failed)
    }
}

fn bears(request: &Request, token: &str) -> bool {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let Some((scheme, given)) = given.and_then(|value| value.split_once(' ')) else { return false };
    scheme.eq_ignore_ascii_case("bearer") && given.as_bytes().ct_eq(token.as_bytes()).into()
}
