//! A coding agent. With a prompt it does one task; without, it is a conversation.
//!
//!     cargo run --release --example code -- --root DIR 'Make `cargo test` pass.'

mod agent;
mod chat;
mod extras;
mod mending;
mod show;
mod sign_in;
mod test_command;
#[cfg(test)]
mod tests;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{Args, Parser};
use handloop::{Loop, Run, Stop};
use handloop_examples::{Flags, finish, note, watch, wrong_usage};
use handloop_fs::{Skills, Workspace};
use handloop_shell::{AskUnless, Sandbox, Shell};

use crate::{agent::Options, chat::Chat, show::Approvals};

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    flags: Flags,

    /// The command that must pass after a change [default: the one that the prompt names]
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,

    /// Approve every write and command
    #[arg(long)]
    yes: bool,

    /// Let commands do all that you can, where there is no sandbox or it is in the way
    #[arg(long)]
    no_sandbox: bool,

    /// Run commands that begin with these words without asking, such as "cargo test"
    #[arg(long, value_name = "WORDS")]
    allow: Vec<String>,

    #[command(flatten)]
    openings: Openings,

    /// Start the MCP servers of this file, such as .mcp.json. They run outside the sandbox
    #[arg(long, value_name = "FILE")]
    mcp: Option<PathBuf>,

    /// A folder of skills, besides the project's .agents/skills and .claude/skills. Commands can read all of each
    #[arg(long, value_name = "DIR")]
    skills: Vec<PathBuf>,
}

// What the sandbox allows besides a developer's usual commands.
#[derive(Args)]
struct Openings {
    /// Let commands listen on this TCP port, and connect to it
    #[arg(long, value_name = "N")]
    port: Vec<u16>,

    /// Let commands read this file or folder
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,

    /// Let commands change this file or folder
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let Arguments { flags, test, yes, no_sandbox, allow, openings, mcp, skills } =
        Arguments::parse();
    let rules = AskUnless::commands(allow).unwrap_or_else(|why| wrong_usage(why));
    let is_chat = flags.prompt.is_none() && std::io::stdin().is_terminal();
    let workspace = flags.workspace();
    let run = if is_chat { flags.run_or_empty().await? } else { flags.run().await? };
    let skills = extras::skills(workspace.path(), skills);
    let shell = if no_sandbox {
        Shell::unconfined(workspace.path())?
    } else {
        Shell::sandboxed(workspace.path(), openings.sandbox(&skills))
            .context("--no-sandbox does without")?
    };

    let servers = extras::servers(mcp.as_deref()).await?;

    let builder = flags.agent().await?;
    let window = builder.model_info().context_window();
    // The embedded model's window has no room to spare.
    let jobs = if flags.model.is_embedded() { Vec::new() } else { shell.job_tools() };
    let sections = extras::instructions(&skills, &servers);
    let options = Options { test, is_chat, is_small_model: flags.model.is_own(), sections };
    let builder =
        agent::agent(builder, &workspace, shell, options)?.tools(jobs).tools(skills.tools());
    let builder = extras::with_tools(builder, servers.clone());
    let agent = if yes { builder } else { builder.hooks(rules) }.build()?;

    let approvals = Approvals::new(yes);
    let status = if is_chat {
        Chat::new(workspace, approvals, window)?.run(&agent, run).await.map(|()| ExitCode::SUCCESS)
    } else {
        one_task(&agent, run, &workspace, approvals, flags.verbose).await
    };
    futures::future::join_all(servers.iter().map(|server| server.close())).await;
    status
}

impl Openings {
    fn sandbox(self, skills: &Skills) -> Sandbox {
        let mut sandbox = Sandbox::new().allow_development();
        for port in self.port {
            sandbox = sandbox.allow_tcp_port(port);
        }
        for path in self.read.into_iter().chain(skills.folders().map(|(_, folder)| folder.into())) {
            sandbox = sandbox.allow_reading(path);
        }
        for path in self.write {
            sandbox = sandbox.allow_writing(path);
        }
        sandbox
    }
}

async fn one_task(
    agent: &Loop,
    mut run: Run,
    workspace: &Workspace,
    mut approvals: Approvals,
    verbose: bool,
) -> anyhow::Result<ExitCode> {
    loop {
        let outcome = watch(agent, &mut run, verbose).await?;
        if outcome.stop() != Stop::Paused {
            return Ok(finish(&run, &outcome));
        }
        while let Some(held) = approvals.next(&mut run)? {
            eprint!("{}", show::proposal(workspace, &held, std::io::stderr().is_terminal()).await);
            if !std::io::stdin().is_terminal() {
                note(
                    "There is no terminal to ask on. Use one, or --yes for all but an interrupted call or a question.",
                );
                return Ok(finish(&run, &outcome));
            }
            eprint!("{}", show::question(&held));
            match read_line().await {
                Some(answer) => {
                    if let Err(mistake) = approvals.decide(&mut run, &held, &answer) {
                        note(mistake.to_string());
                    }
                }
                None => return Ok(run.save().await.map(|()| finish(&run, &outcome))?),
            }
        }
    }
}

/// `None` on Ctrl-C or at the end of input.
async fn read_line() -> Option<String> {
    let (sender, line) = tokio::sync::oneshot::channel();
    // A plain thread, since the runtime would wait for one of its own before the process ends.
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
    tokio::select! {
        line = line => line.ok()??.ok(),
        _ = tokio::signal::ctrl_c() => None,
    }
}
