//! Where the keys and credentials of the environment may go.
//!
//! A program that names a base URL has not said that the user's key is meant for it.

use std::env;

use url::Url;

#[derive(Clone, Copy)]
pub(crate) struct Home {
    /// The vendor's hosts, and those under them, besides that of its usual base URL.
    pub(crate) domains: &'static [&'static str],
    /// The variables in which the vendor's own SDKs take another address.
    pub(crate) variables: &'static [&'static str],
    /// What those SDKs add to that address, and our base URLs have already.
    pub(crate) version: &'static str,
}

impl Home {
    pub(crate) const NONE: Self = Self { domains: &[], variables: &[], version: "" };

    /// The base URL that the user has set, if any.
    pub(crate) fn base_url(&self) -> Option<String> {
        let mut values = self.variables.iter().filter_map(|variable| env::var(variable).ok());
        let value = values.find(|value| !value.trim().is_empty())?;
        let base = value.trim().trim_end_matches('/');
        Some(format!("{}{}", base.strip_suffix(self.version).unwrap_or(base), self.version))
    }

    /// Whether `url` is the vendor's, or has the origin of the address that the user has set.
    pub(crate) fn contains(&self, url: &str, usual_base_url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let chosen = self.base_url().and_then(|base| Url::parse(&base).ok());
        if chosen.is_some_and(|chosen| chosen.origin() == url.origin()) {
            return true;
        }
        let usual = Url::parse(usual_base_url).ok();
        let mut domains = self.domains.iter().copied().chain(usual.as_ref().and_then(Url::domain));
        let host = format!(".{}", url.domain().unwrap_or_default());
        url.scheme() == "https" && domains.any(|domain| host.ends_with(&format!(".{domain}")))
    }
}
