use std::path::PathBuf;

use clap::{Parser, error::ErrorKind, value_parser};
use handloop::{AnyModel, FileJournal, Loop, LoopBuilder, ModelErrorKind, Run, Settings};
use handloop_fs::Workspace;
use handloop_local::LocalModel;
use handloop_providers::Provider;

/// Exit status: 0 answered, 1 failed or no answer, 2 wrong usage, 3 paused.
#[derive(Debug, Parser)]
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

    /// Keep the run in this file. A prompt continues it, and no prompt resumes it
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,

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
    /// The run that the prompt begins, or the journal's with the prompt as its next turn.
    pub async fn run(&self) -> anyhow::Result<Run> {
        // Checked first, so that wrong usage leaves no file behind.
        let can_resume =
            self.journal.as_ref().is_some_and(|path| path.metadata().is_ok_and(|it| it.len() > 0));
        if self.prompt.as_ref().map_or(!can_resume, |prompt| prompt.trim().is_empty()) {
            wrong_usage("give a prompt, in quotes, or the --journal of a run to resume");
        }
        self.run_or_empty().await
    }

    /// Like [`run`](Self::run), but it can have no messages yet.
    pub async fn run_or_empty(&self) -> anyhow::Result<Run> {
        let mut run = match &self.journal {
            Some(path) => Run::open(FileJournal::open(path).await?).await?,
            None => Run::default(),
        };
        match &self.prompt {
            Some(prompt) => run.push(prompt),
            None => run.reopen(),
        }
        Ok(run)
    }

    /// Uses this prompt if there is neither one nor a journal.
    #[must_use]
    pub fn or_prompt(mut self, prompt: &str) -> Self {
        self.prompt = self.prompt.or(self.journal.is_none().then(|| prompt.into()));
        self
    }

    /// The folder that `--root` names, without the journal.
    pub fn workspace(&self) -> Workspace {
        let builder =
            self.journal.iter().fold(Workspace::builder(&self.root), |it, path| it.hide_path(path));
        builder.open().unwrap_or_else(|error| wrong_usage(error))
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

/// Explains, and exits with status 2.
pub fn wrong_usage(problem: impl std::fmt::Display) -> ! {
    clap::Error::raw(
        ErrorKind::InvalidValue,
        format!("{problem}\n\nFor the flags, try '--help'.\n"),
    )
    .exit()
}
