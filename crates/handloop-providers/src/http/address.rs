//! Where requests go, kept apart from the secrets that a URL can hold.

use std::{fmt, net::IpAddr};

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::Uri;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// What people type, and a request line cannot hold.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

/// It displays without its password and query, either of which can be a secret.
pub(crate) struct Address {
    pub(crate) uri: Uri,
    /// The `name:password` that came before the host.
    user: Option<String>,
}

impl Address {
    /// `endpoint` is a path, and can have a query.
    pub(crate) fn new(base: &str, endpoint: &str) -> Option<Self> {
        let (scheme, rest) = base.split('#').next()?.split_once("://")?;
        let (rest, base_query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, base_path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) =
            authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));

        let (path, query) = endpoint.split_once('?').unwrap_or((endpoint, ""));
        // People paste the whole endpoint as often as its base.
        let base_path = base_path.trim_end_matches('/').trim_end_matches(path);
        let target = match (base_query, query) {
            ("", "") => format!("{base_path}{path}"),
            (only, "") | ("", only) => format!("{base_path}{path}?{only}"),
            _ => format!("{base_path}{path}?{base_query}&{query}"),
        };
        let origin = format!("{scheme}://{host}").to_lowercase();
        let uri: Uri = format!("{origin}{}", utf8_percent_encode(&target, ESCAPED)).parse().ok()?;
        // A port that is no number would be passed over.
        let is_whole = uri.port().is_some() || uri.host()?.eq_ignore_ascii_case(host);
        let is_http = matches!(uri.scheme_str()?, "http" | "https") && !uri.host()?.is_empty();
        let user = user.map(|user| percent_decode_str(user).decode_utf8_lossy().into());
        (is_whole && is_http).then_some(Self { uri, user })
    }

    pub(crate) fn host(&self) -> &str {
        self.uri.host().unwrap_or_default()
    }

    /// The host, and the port if one was given.
    pub(crate) fn authority(&self) -> &str {
        self.uri.authority().map_or("", |it| it.as_str())
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let host = self.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// The name and password, as basic authentication sends them.
    pub(crate) fn credentials(&self) -> Option<String> {
        let user = self.user.as_ref()?;
        Some(BASE64_STANDARD.encode(if user.contains(':') {
            user.clone()
        } else {
            format!("{user}:")
        }))
    }

    /// What a server could quote back in an error.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = String> {
        let is_secret = |name: &str| {
            ["key", "token", "code", "secret", "sig"]
                .iter()
                .any(|it| name.to_lowercase().contains(it))
        };
        let query =
            self.uri.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        let keys = query.filter(move |(name, _)| is_secret(name)).map(|(_, value)| value);
        let password =
            self.user.as_deref().map(|user| user.split_once(':').map_or(user, |it| it.1));
        keys.chain(password).map(Into::into).chain(self.credentials())
    }

    /// Where a redirect leads, fit to be shown.
    pub(crate) fn redirected(&self, location: &str) -> Option<String> {
        let scheme = self.uri.scheme_str()?;
        let whole = match location.strip_prefix('/') {
            Some(rest) if rest.starts_with('/') => format!("{scheme}:{location}"),
            Some(_) => format!("{scheme}://{}{location}", self.authority()),
            None => location.into(),
        };
        Some(Self::new(&whole, "")?.to_string())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.uri.scheme_str().unwrap_or_default();
        write!(f, "{scheme}://{}{}", self.authority(), self.uri.path())
    }
}
