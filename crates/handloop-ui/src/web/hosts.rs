//! Keeps other sites' pages from using the agent through a visitor's browser.

use std::net::IpAddr;

use http::{HeaderName, Request, StatusCode, Uri, header, uri::Authority};

use super::refusal::Refusal;

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// `allowed` has the names that the host has given.
pub(super) fn check<B>(request: &Request<B>, allowed: &[String]) -> Result<(), Refusal> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let is_allowed = |name: &str| allowed.iter().any(|known| known.eq_ignore_ascii_case(name));
    let refuse = |what: &str| {
        let why =
            format!("This server does not know the request's {what}; see `Chats::allow_host`.");
        Err(Refusal::new(StatusCode::FORBIDDEN, why))
    };

    // A site can point a name of its own at this machine, and is then of the same origin.
    let host = text(header::HOST).or(request.uri().authority().map(Authority::as_str));
    if let Some(host) = host
        && !host
            .parse()
            .is_ok_and(|host: Authority| is_fixed(host.host()) || is_allowed(host.host()))
    {
        return refuse("host");
    }
    // The browser's own word holds behind a proxy that changes the host.
    let Some(origin) = text(header::ORIGIN).filter(|_| text(FETCH_SITE) != Some("same-origin"))
    else {
        return Ok(());
    };
    let origin = origin.parse::<Uri>().ok().and_then(|origin| origin.into_parts().authority);
    match origin {
        Some(origin) if Some(origin.as_str()) == host || is_allowed(origin.host()) => Ok(()),
        _ => refuse("origin"),
    }
}

/// Whether no site can choose where this name leads.
fn is_fixed(host: &str) -> bool {
    let is_local =
        host.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"));
    is_local || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
