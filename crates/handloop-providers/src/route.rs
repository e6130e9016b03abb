//! How a model is reached: by which protocol, where, and with what credentials.

use crate::{credentials::Credentials, presets::Preset};

pub(crate) struct Route {
    pub(crate) preset: Preset,
    /// Empty where each account has its own.
    pub(crate) base_url: String,
    /// What follows the base URL.
    pub(crate) path: String,
    /// What is used if the host gives no key or token.
    pub(crate) credentials: Option<Box<dyn Credentials>>,
}

impl Route {
    pub(crate) fn of(preset: Preset, model: &str) -> Self {
        Self {
            preset,
            base_url: preset.base_url.into(),
            path: preset.protocol.path(model),
            credentials: None,
        }
    }
}
