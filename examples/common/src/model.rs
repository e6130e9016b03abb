use clap::{Args, value_parser};
use handloop::{AnyModel, ModelErrorKind, Settings};
use handloop_agents::ModelSpec;
use handloop_local::LocalModel;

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
        let (spec, source) = (self.spec(), self.model.strip_prefix("local:"));
        let loaded = if spec.is_embedded() && self.base_url.is_none() {
            Ok(crate::local::load(spec, source.unwrap_or(LocalModel::DEFAULT)).await?)
        } else {
            spec.load().await
        };
        let model = match loaded {
            Err(error) if error.kind() == ModelErrorKind::BadRequest => wrong_usage(error),
            loaded => loaded?,
        };
        match self.context_window {
            Some(tokens) => Ok(model.with_context_window(tokens)),
            None => Ok(model),
        }
    }

    /// The model's name and address.
    pub fn spec(&self) -> ModelSpec {
        self.base_url.iter().fold(ModelSpec::new(&self.model), ModelSpec::with_base_url)
    }

    /// The sampling that the flags choose.
    pub fn settings(&self) -> Settings {
        let mut settings = self.spec().settings();
        settings.temperature = self.temperature.or(settings.temperature);
        settings.seed = self.seed;
        settings
    }
}
