use clap::{Args, value_parser};
use handloop::{AnyModel, Model, ModelErrorKind, Settings};
use handloop_local::LocalModel;
use handloop_providers::Provider;

use crate::wrong_usage;

// The flags that choose a model. A doc comment here would become each example's help text.
#[derive(Debug, Args)]
pub struct ModelFlags {
    /// `local` (a small model for trying things out), local:PATH, or PROVIDER:NAME, such as
    /// openai:gpt-6-luna or ollama:qwen3
    #[arg(long, value_name = "SPEC", env = "HANDLOOP_MODEL", default_value = "local")]
    pub model: String,

    /// The provider's address, up to and including /v1 or /v1beta
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,

    /// The model's context window, so that tool output is kept to fit it
    #[arg(long, value_name = "TOKENS", value_parser = value_parser!(u64).range(256..))]
    pub context_window: Option<u64>,

    /// Randomness in sampling [default: low for a model of your own, else the provider's]
    #[arg(long, value_name = "T")]
    pub temperature: Option<f64>,

    /// The seed for sampling
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

impl ModelFlags {
    /// The model that the flags name.
    pub async fn load(&self) -> anyhow::Result<AnyModel> {
        let model = match self.model.split_once(':').unwrap_or((&self.model, LocalModel::DEFAULT)) {
            ("local", _) if self.base_url.is_some() => {
                wrong_usage("--base-url needs a --model such as openai-chat:NAME")
            }
            ("local", source) => AnyModel::new(crate::local::load(source).await?),
            _ => self.provider()?,
        };
        model.look_up_info().await;
        match self.context_window {
            Some(tokens) => Ok(model.with_context_window(tokens)),
            None => Ok(model),
        }
    }

    /// Whether the model runs on the user's own machines, whose servers take any temperature.
    pub fn is_own(&self) -> bool {
        let is_served = self.base_url.is_some() && self.model.starts_with("openai-chat:")
            || self.model.starts_with("llamacpp:");
        is_served || self.is_embedded()
    }

    /// Whether the model runs inside this process.
    pub fn is_embedded(&self) -> bool {
        self.model.split(':').next() == Some("local")
    }

    /// The sampling that the flags choose.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new();
        // Small models do best without randomness, and several hosted ones refuse a temperature.
        settings.temperature = self.temperature.or(self.is_own().then_some(0.0));
        settings.seed = self.seed;
        settings
    }

    fn provider(&self) -> anyhow::Result<AnyModel> {
        let builder = self
            .base_url
            .iter()
            .fold(Provider::builder(&self.model), |builder, url| builder.base_url(url));
        match builder.build() {
            Err(error) if error.kind() == ModelErrorKind::BadRequest => wrong_usage(error),
            built => Ok(AnyModel::new(built?)),
        }
    }
}
