//! Runs a conversation through rig or yoagent, in a process of its own. The experiment gets each of
//! its answers as if it were one reply of a model. `contest/turns` describes the lines that pass.

use std::{
    process::{Command, Stdio},
    sync::Arc,
};

use anyhow::Context;
use handloop::{
    AnyModel, Content, Deltas, Loop, Model, ModelError, ModelErrorKind, Request, Response,
    Settings, Value, async_trait, json, serde_json,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Child,
    sync::Mutex,
};

use crate::{
    Agent, Flags, Limits,
    baseline::CONTEST,
    server::Server,
    services::{Services, Task},
};

#[derive(Clone)]
pub struct Peer {
    name: String,
    model: AnyModel,
    settings: Settings,
    limits: Limits,
}

struct Conversation {
    peer: Peer,
    task: Arc<Task>,
    services: Services,
    server: Server,
    child: Mutex<Child>,
}

impl Peer {
    pub fn build(
        agent: Agent,
        flags: &Flags,
        model: AnyModel,
        limits: Limits,
    ) -> anyhow::Result<Self> {
        anyhow::ensure!(
            flags.category != "miss_func",
            "only handloop is given tools in a later turn"
        );
        let mut build = Command::new("cargo");
        build
            .args(["build", "--quiet", "--ignore-rust-version", "--package", "turns"])
            .current_dir(CONTEST);
        anyhow::ensure!(build.status()?.success(), "the peers do not build");
        let settings = flags.model.settings().with_max_output_tokens(limits.reply_tokens);
        Ok(Self { name: agent.name(), model, settings, limits })
    }

    pub fn agent(&self, task: Arc<Task>, services: Services) -> anyhow::Result<Loop> {
        let server = Server::bind()?;
        let mut command = tokio::process::Command::new(format!("{CONTEST}/target/debug/turns"));
        command.args([&self.name, &server.url(), &self.limits.steps.to_string()]);
        command.arg(serde_json::to_string(&task.tools)?).kill_on_drop(true);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?.into();
        let conversation = Conversation { peer: self.clone(), task, services, server, child };
        Ok(Loop::builder(conversation).name(&self.name).rescue(false).empty_retries(0).build()?)
    }
}

impl Conversation {
    async fn take_turn(&self, prompt: &str) -> anyhow::Result<Response> {
        let child = &mut *self.child.lock().await;
        let input = child.stdin.as_mut().context("no stdin")?;
        let mut lines = BufReader::new(child.stdout.as_mut().context("no stdout")?).lines();
        input.write_all(format!("{}\n", json!(prompt)).as_bytes()).await?;
        let mut log = String::new();
        loop {
            let line = lines
                .next_line()
                .await?
                .with_context(|| format!("it ended during {}", self.task.id))?;
            let said: Value = serde_json::from_str(&line)?;
            let Some(name) = said["call"].as_str() else {
                // As reasoning, its calls are in the trial's journal and are no part of the answer.
                let answer = said["answer"].as_str().unwrap_or_default();
                return Ok(Response::new([Content::Reasoning(log), Content::Text(answer.into())]));
            };
            let returned = json!(self.services.call(name, &said["arguments"])?);
            log += &format!("{line}\n{returned}\n");
            input.write_all(format!("{returned}\n").as_bytes()).await?;
        }
    }
}

#[async_trait]
impl Model for Conversation {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        let prompt = request.messages().last().map(|last| last.text()).unwrap_or_default();
        let response = tokio::select! {
            response = self.take_turn(&prompt) => response,
            Err(why) = self.server.serve(&self.peer.model, &self.peer.settings) => Err(why),
        };
        self.server.release();
        response.map_err(|why| ModelError::new(ModelErrorKind::Other, why.to_string()))
    }
}
