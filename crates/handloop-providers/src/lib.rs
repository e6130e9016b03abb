//! Models behind an HTTP API, for [handloop].
//!
//! There is one model type, [`Provider`], and a string picks who serves it. All protocols share one
//! transport, event-stream reader and retry layer, so they fail, wait and redact alike.
//!
//! ```no_run
//! # fn main() -> Result<(), handloop::ModelError> {
//! // Reads the key from OPENAI_API_KEY.
//! let hosted = handloop_providers::model("openai-chat:gpt-5-mini")?;
//!
//! // Any server that speaks the protocol. With an address of its own, a key is optional.
//! let nearby = handloop_providers::Provider::builder("openai-chat:smollm2")
//!     .base_url("http://127.0.0.1:8080/v1")
//!     .context_window(8192)
//!     .build()?;
//! # Ok(()) }
//! ```

mod builder;
mod chat;
mod failure;
mod http;
mod json;
mod openai;
mod presets;
mod protocol;
mod provider;
mod transcript;

pub use builder::ProviderBuilder;
pub use provider::Provider;

/// The model that `provider:name` names, with its key from the provider's usual variable.
///
/// # Errors
/// If the provider is unknown or its key is not set.
pub fn model(spec: &str) -> Result<Provider, handloop::ModelError> {
    Provider::builder(spec).build()
}
