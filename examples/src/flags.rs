use std::path::PathBuf;

use clap::{CommandFactory, Parser, error::ErrorKind, value_parser};
use handloop::{AnyModel, Loop, LoopBuilder, ModelErrorKind, Settings};
use handloop_fs::Workspace;
use handloop_local::LocalModel;
use handloop_providers::Provider;

/// Exit status: 0 answered, 1 failed or no answer, 2 wrong usage, 3 paused.
#[derive(Debug, Parser)]
#[command(name = "example")]
pub struct Flags {
    /// What to ask
    pub prompt: Option<String>,

    /// `local` (a small model for trying things out), local:PATH, or PROVIDER:NAME, such as
    /// openai:gpt-5-mini or ollama:qwen3
    #[arg(long, value_name = "SPEC", env = "HANDLOOP_MODEL", default_value = "local")]
    pub model: String,

    /// The provider's address, up to and including /v1 or /v1beta
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,

    /// The folder that the tools can reach
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub root: PathBuf,

    /// The most model responses for one prompt [default: 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_steps: Option<u32>,

    /// The model's context window, so that tool output is kept to fit it
    #[arg(long, value_name = "TOKENS", value_parser = value_parser!(u64).range(256..))]
    pub context_window: Option<u64>,

    /// Randomness in sampling [default: 0 for a model of your own, else the provider's]
    #[arg(long, value_name = "T")]
    pub temperature: Option<f64>,

    /// The seed for sampling
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// Show all that the tools return
    #[arg(long, short)]
    pub verbose: bool,
}

impl Flags {
    /// The prompt, for an example that cannot do without.
    pub fn required_prompt(&self) -> &str {
        let prompt = self.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty());
        prompt.unwrap_or_else(|| wrong_usage("give a prompt, in quotes"))
    }

    /// The folder that `--root` names.
    pub fn workspace(&self) -> Workspace {
        Workspace::open(&self.root).unwrap_or_else(|error| wrong_usage(error))
    }

    /// A loop with the model, settings and step cap that the flags choose.
    pub async fn agent(&self) -> anyhow::Result<LoopBuilder> {
        let mut model =
            match self.model.split_once(':').unwrap_or((&self.model, LocalModel::DEFAULT)) {
                ("local", _) if self.base_url.is_some() => {
                    wrong_usage("--base-url needs a --model such as openai-chat:NAME")
                }
                ("local", source) => AnyModel::new(crate::local::load(source).await?),
                _ => self.provider()?,
            };
        if let Some(tokens) = self.context_window {
            model = model.with_context_window(tokens);
        }
        let mut settings = Settings::new();
        // Small models do best without randomness, and several hosted ones refuse a temperature.
        let is_own = self.base_url.is_some() && self.model.starts_with("openai-chat:");
        settings.temperature = self.temperature.or(is_own.then_some(0.0));
        settings.seed = self.seed;
        let builder = Loop::builder(model).settings(settings);
        Ok(self.max_steps.into_iter().fold(builder, LoopBuilder::max_steps))
    }

    fn provider(&self) -> anyhow::Result<AnyModel> {
        let builder =
            self.base_url.iter().fold(Provider::builder(&self.model), |it, url| it.base_url(url));
        match builder.build() {
            Err(error) if error.kind() == ModelErrorKind::BadRequest => wrong_usage(error),
            built => Ok(AnyModel::new(built?)),
        }
    }
}

fn wrong_usage(problem: impl std::fmt::Display) -> ! {
    Flags::command().error(ErrorKind::InvalidValue, problem).exit()
}
