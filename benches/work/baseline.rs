//! Runs yoagent's whole loop in a process of its own, and gives its answer to the experiment as if
//! it were one reply of a model.

use std::{error::Error, path::PathBuf, process::Command, time::Duration};

use handloop::{
    AnyModel, Content, Deltas, Loop, Model, ModelError, ModelErrorKind, Request, Response,
    Settings, async_trait,
};
use handloop_eval::Trial;

use crate::{Flags, Limits, server::Server};

pub const CONTEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/contest");

#[derive(Clone)]
pub struct Baseline {
    /// The server that both agents use. Without one, each trial serves `model` to yoagent.
    base_url: Option<String>,
    model: AnyModel,
    name: String,
    settings: Settings,
    limits: Limits,
}

struct Process {
    baseline: Baseline,
    root: PathBuf,
    test_command: Option<String>,
}

impl Baseline {
    /// Builds the program too.
    pub fn new(flags: &Flags, model: AnyModel, limits: Limits) -> anyhow::Result<Self> {
        let mut build = Command::new("cargo");
        build.args(["build", "--quiet", "--package", "baseline"]).current_dir(CONTEST);
        anyhow::ensure!(build.status()?.success(), "the baseline does not build");
        Ok(Self {
            base_url: flags.model.base_url.clone(),
            model,
            name: flags.model.model.rsplit(':').next().unwrap_or_default().into(),
            settings: flags.model.settings().with_max_output_tokens(limits.reply_tokens),
            limits,
        })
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

impl Process {
    async fn run(&self, prompt: &str) -> anyhow::Result<Response> {
        let Baseline { base_url, model, name, settings, limits } = &self.baseline;
        let server = Server::bind()?;
        let mut command = tokio::process::Command::new(format!("{CONTEST}/target/debug/baseline"));
        command.arg(base_url.clone().unwrap_or_else(|| server.url())).arg(name);
        command.arg(limits.steps.to_string()).arg(limits.reply_tokens.to_string()).arg(prompt);
        command.args(&self.test_command).current_dir(&self.root).kill_on_drop(true);
        let output = tokio::select! {
            output = command.output() => output?,
            Err(why) = server.serve(model, settings) => return Err(why),
            () = tokio::time::sleep(Duration::from_secs(limits.seconds)) => {
                return Ok(Response::text(""));
            }
        };
        let log = String::from_utf8_lossy(&output.stderr);
        anyhow::ensure!(output.status.success(), "{log}");
        // As reasoning, its calls are in the trial's journal and are no part of the answer.
        let answer = String::from_utf8_lossy(&output.stdout);
        Ok(Response::new([Content::Reasoning(log.into()), Content::Text(answer.into())]))
    }
}

#[async_trait]
impl Model for Process {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        let response = self.run(&request.messages()[0].text()).await;
        response.map_err(|why| ModelError::new(ModelErrorKind::Other, why.to_string()))
    }
}
