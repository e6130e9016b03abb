//! Models behind an HTTP API, for [handloop].
//!
//! There is one model type, [`Provider`], and a string picks who serves it. All protocols share one
//! transport, event-stream reader and retry layer, so they fail, wait and redact alike.
//!
//! Each protocol is a feature, and all are on by default: `openai-responses` (the provider `openai`),
//! `anthropic`, `gemini` and `openai-chat` (with the presets for compatible servers). The clouds are
//! features too, and are off: `bedrock`, `vertex` and `foundry`.
//!
//! ```no_run
//! # fn main() -> Result<(), handloop::ModelError> {
//! // Reads the key from ANTHROPIC_API_KEY.
//! let hosted = handloop_providers::model("anthropic:claude-opus-5-5")?;
//!
//! // Any server that speaks the protocol. With an address of its own, a key is optional.
//! let nearby = handloop_providers::Provider::builder("openai-chat:smollm2")
//!     .base_url("http://127.0.0.1:8080/v1")
//!     .build()?;
//! # Ok(()) }
//! ```

// Each shared helper is unused under some choice of features.
#![cfg_attr(
    not(all(
        feature = "anthropic",
        feature = "gemini",
        feature = "openai-chat",
        feature = "openai-responses"
    )),
    allow(dead_code, unused_imports)
)]

// Layer: setting a model up.
mod builder;

// Layer: a model, and what it does about its server's faults.
mod ollama;
mod provider;
mod sender;
mod size;

// Layer: the providers that a string can name. A new compatible server is one entry in `presets`.
mod cloud;
mod presets;
mod route;

// Layer: the wire protocols, and the transport that they share.
#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "openai-chat")]
mod chat;
#[cfg(feature = "bedrock")]
mod converse;
#[cfg(feature = "gemini")]
mod gemini;
mod net;
#[cfg(feature = "openai-responses")]
mod responses;

// Layer: what the protocols have in common.
mod attachments;
mod body;
mod dialect;
mod ending;
mod failure;
mod fit;
mod found;
mod hosted;
mod labels;
mod openai;
mod overflow;
mod protocol;
mod stale;
mod strict;
mod transcript;

// Layer: plain types.
mod catalog;
mod credentials;
mod heads;
mod home;
mod json;
mod rate;
mod schema;
mod secrets;
mod target;

#[cfg(feature = "bedrock")]
pub use aws_credential_types;
pub use builder::ProviderBuilder;
pub use catalog::Capability;
pub use http;
pub use net::{HttpBody, Next};
pub use provider::Provider;
pub use rate::RateLimit;

/// The model that `provider:name` names, with its key from the provider's usual variable.
///
/// # Errors
/// If the provider is unknown or its key is not set.
pub fn model(spec: &str) -> Result<Provider, handloop::ModelError> {
    Provider::builder(spec).build()
}
