//! The flags that equip the agent, and the agent that they make for a project.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use handloop::{Loop, LoopBuilder};
use handloop_examples::{ModelFlags, wrong_usage};
use handloop_fs::{Skills, Workspace};
use handloop_mcp::{Client, Connection};
use handloop_shell::{AskUnless, Sandbox, Shell};

use crate::{
    agent::{self, Options},
    extras,
};

// A doc comment here would become the example's help text.
#[derive(Args)]
pub struct Setup {
    /// The command that must pass after a change [default: the one that the prompt names]
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,

    /// Approve every write and command
    #[arg(long)]
    pub yes: bool,

    /// Let commands do all that you can, where there is no sandbox or it is in the way
    #[arg(long)]
    no_sandbox: bool,

    /// Run commands that begin with these words without asking, such as "cargo test"
    #[arg(long, value_name = "WORDS")]
    allow: Vec<String>,

    /// Let commands listen on this TCP port, and connect to it
    #[arg(long, value_name = "N")]
    port: Vec<u16>,

    /// Let commands read this file or folder
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,

    /// Let commands change this file or folder
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,

    /// Let commands open the hidden files that match this, such as "tests/certs/*.key"
    #[arg(long, value_name = "PATTERN")]
    reveal: Vec<String>,

    /// Start the MCP servers of this file, such as .mcp.json. They run outside the sandbox
    #[arg(long, value_name = "FILE")]
    mcp: Option<PathBuf>,

    /// A folder of skills, besides the project's .agents/skills and .claude/skills. Commands can read each
    #[arg(long, value_name = "DIR")]
    skills: Vec<PathBuf>,
}

/// All that the agent has but its model, which can take minutes to load and so comes last.
pub struct Project {
    workspace: Workspace,
    skills: Skills,
    shell: Shell,
    pub servers: Vec<Client>,
}

impl Setup {
    /// Exits if a flag makes no sense.
    pub fn check(&self) {
        AskUnless::commands(&self.allow).unwrap_or_else(|why| wrong_usage(why));
    }

    pub async fn open(
        &self,
        workspace: Workspace,
        more_servers: Vec<Connection>,
    ) -> anyhow::Result<Project> {
        let skills = extras::skills(workspace.path(), self.skills.clone());
        let shell = if self.no_sandbox {
            Shell::unconfined(workspace.path())?
        } else {
            Shell::sandboxed(workspace.path(), self.sandbox(&workspace, &skills))
                .context("--no-sandbox does without")?
        };
        let servers = extras::servers(self.mcp.as_deref(), more_servers).await?;
        Ok(Project { workspace, skills, shell, servers })
    }

    pub fn agent(
        &self,
        builder: LoopBuilder,
        model: &ModelFlags,
        project: Project,
        is_chat: bool,
    ) -> anyhow::Result<Loop> {
        let Project { workspace, skills, shell, servers } = project;
        // The embedded model's window has no room to spare.
        let jobs = if model.is_embedded() { Vec::new() } else { shell.job_tools() };
        let sections = extras::instructions(&skills, &servers);
        let options = Options { test: self.test.clone(), is_chat, sections };
        let builder = agent::agent(builder, &workspace, shell, options)?;
        let mut builder = extras::with_tools(builder.tools(jobs).tools(skills.tools()), servers);
        if !self.yes {
            builder = builder.hooks(AskUnless::commands(&self.allow)?);
        }
        Ok(builder.build()?)
    }

    fn sandbox(&self, workspace: &Workspace, skills: &Skills) -> Sandbox {
        let mut sandbox = Sandbox::new().allow_development().with_hidden(workspace.hidden());
        for pattern in &self.reveal {
            sandbox = sandbox.reveal(pattern);
        }
        for port in &self.port {
            sandbox = sandbox.allow_tcp_port(*port);
        }
        for path in &self.read {
            sandbox = sandbox.allow_reading(path);
        }
        for (_, folder) in skills.folders() {
            sandbox = sandbox.allow_reading(folder);
        }
        for path in &self.write {
            sandbox = sandbox.allow_writing(path);
        }
        sandbox
    }
}
