//! What a cloud must be told before a model can be found in it.
#![allow(dead_code, reason = "the clouds are features")]

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::catalog::Facts;

const NOT_IN_NAMES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'@');

/// What the host has said. The cloud's usual variables fill in the rest.
#[derive(Default)]
pub(crate) struct Place {
    pub(crate) region: Option<String>,
    pub(crate) project: Option<String>,
    #[cfg(feature = "bedrock")]
    pub(crate) aws_credentials: Option<aws_credential_types::provider::SharedCredentialsProvider>,
}

impl Place {
    pub(crate) fn has_credentials(&self) -> bool {
        #[cfg(feature = "bedrock")]
        return self.aws_credentials.is_some();
        #[cfg(not(feature = "bedrock"))]
        false
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) model: &'a str,
    /// The name that says whose model it is, where the model's own is the host's invention.
    pub(crate) known_as: &'a str,
    pub(crate) facts: &'a Facts,
}

impl Wanted<'_> {
    pub(super) fn is(&self, family: &str) -> bool {
        self.known_as.to_lowercase().contains(family)
    }

    /// The name is text, and must not become more of the address.
    pub(super) fn in_path(&self) -> String {
        utf8_percent_encode(self.model, NOT_IN_NAMES).to_string()
    }
}

/// The host's value, or else the first variable's. It becomes part of an address, so it must be plain.
pub(super) fn setting(
    given: Option<&str>,
    variables: &[&str],
    what: &str,
) -> Result<Option<String>, String> {
    let mut values = variables.iter().filter_map(|variable| std::env::var(variable).ok());
    let Some(value) = given.map(String::from).or(values.find(|value| !value.trim().is_empty()))
    else {
        return Ok(None);
    };
    let value = value.trim().to_lowercase();
    // An older Google project has its domain in its id, as in `example.com:shop`.
    let marks = if what == "project" { "-.:" } else { "-" };
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    if !is_plain || !value.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(format!("{value:?} cannot be a {what}"));
    }
    Ok(Some(value))
}
