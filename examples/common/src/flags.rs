use std::path::{Path, PathBuf};

use clap::{Parser, error::ErrorKind, value_parser};
use handloop::{FileJournal, Loop, LoopBuilder, Run};
use handloop_fs::{Workspace, WorkspaceBuilder};

use crate::ModelFlags;

/// Exit status: 0 answered, 1 failed or no answer, 2 wrong usage, 3 paused.
#[derive(Debug, Parser)]
pub struct Flags {
    /// What to ask
    pub prompt: Option<String>,

    #[command(flatten)]
    pub model: ModelFlags,

    /// The folder that the tools can reach
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub root: PathBuf,

    /// The most model responses for one prompt [default: 20]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_steps: Option<u32>,

    /// Keep the run in this file. A prompt continues it, and no prompt resumes it
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,

    /// Show all that the tools return
    #[arg(long, short)]
    pub verbose: bool,
}

impl Flags {
    /// The run that the prompt begins, or the journal's with the prompt as its next turn.
    pub async fn run(&self) -> anyhow::Result<Run> {
        // Checked first, so that wrong usage leaves no file behind.
        let can_resume = self
            .journal
            .as_ref()
            .is_some_and(|path| path.metadata().is_ok_and(|file| file.len() > 0));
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
        let builder = self
            .journal
            .iter()
            .chain(&self.checkpoints())
            .fold(workspace(&self.root), |builder, path| builder.hide_path(path));
        builder.open().unwrap_or_else(|error| wrong_usage(error))
    }

    /// The folder beside the journal in which its run's changes are kept.
    pub fn checkpoints(&self) -> Option<PathBuf> {
        Some(self.journal.as_ref()?.with_added_extension("checkpoints"))
    }

    /// A loop with the model, settings and step cap that the flags choose.
    pub async fn agent(&self) -> anyhow::Result<LoopBuilder> {
        let builder = Loop::builder(self.model.load().await?).settings(self.model.settings());
        match self.max_steps {
            Some(steps) => Ok(builder.max_steps(steps)),
            None => Ok(builder),
        }
    }
}

/// A folder whose tools are set up for a small model.
pub fn workspace(root: &Path) -> WorkspaceBuilder {
    Workspace::builder(root).least_lines(30)
}

/// Explains, and exits with status 2.
pub fn wrong_usage(problem: impl std::fmt::Display) -> ! {
    clap::Error::raw(
        ErrorKind::InvalidValue,
        format!("{problem}\n\nFor the flags, try '--help'.\n"),
    )
    .exit()
}
