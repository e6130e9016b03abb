//! Runs yoagent's whole loop in a process of its own, and gives its answer to the experiment as if
//! it were one reply of a model.

use std::{error::Error, path::PathBuf, process::Command, time::Duration};

use anyhow::Context;
use handloop::{Deltas, Loop, Model, ModelError, ModelErrorKind, Request, Response, async_trait};
use handloop_eval::Trial;

use crate::{Flags, Limits};

const CONTEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/contest");

#[derive(Clone)]
pub struct Baseline {
    /// The server's address, the model's name and the limits.
    arguments: Vec<String>,
    timeout: Duration,
}

struct Process {
    baseline: Baseline,
    root: PathBuf,
    test_command: Option<String>,
}

impl Baseline {
    /// Builds the program too.
    pub fn new(flags: &Flags, limits: Limits) -> anyhow::Result<Self> {
        let url = flags.model.base_url.clone().context("yoagent needs a --base-url")?;
        let name = flags.model.model.rsplit(':').next().unwrap_or_default().into();
        let mut build = Command::new("cargo");
        build.args(["build", "--quiet", "--package", "baseline"]).current_dir(CONTEST);
        anyhow::ensure!(build.status()?.success(), "the baseline does not build");
        let arguments = vec![url, name, limits.steps.to_string(), limits.reply_tokens.to_string()];
        Ok(Self { arguments, timeout: Duration::from_secs(limits.seconds) })
    }

    pub fn agent(
        &self,
        trial: &Trial,
        test_command: Option<&String>,
    ) -> Result<Loop, Box<dyn Error + Send + Sync>> {
        let (root, test_command) = (trial.root().into(), test_command.cloned());
        let process = Process { baseline: self.clone(), root, test_command };
        Ok(Loop::builder(process).rescue(false).empty_retries(0).build()?)
    }
}

#[async_trait]
impl Model for Process {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        let mut command = tokio::process::Command::new(format!("{CONTEST}/target/debug/baseline"));
        command.args(&self.baseline.arguments).arg(request.messages()[0].text());
        command.args(&self.test_command).current_dir(&self.root).kill_on_drop(true);
        let Ok(output) = tokio::time::timeout(self.baseline.timeout, command.output()).await else {
            return Ok(Response::text(""));
        };
        let failed = |why: String| ModelError::new(ModelErrorKind::Other, why);
        let output = output.map_err(|why| failed(why.to_string()))?;
        let log = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(failed(log.into()));
        }
        // As reasoning, its calls are in the trial's journal and are no part of the answer.
        let calls = handloop::Content::Reasoning(log.into());
        let answer = handloop::Content::Text(String::from_utf8_lossy(&output.stdout).into());
        Ok(Response::new([calls, answer]))
    }
}
