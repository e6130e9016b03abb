//! A coding agent. With a prompt it does one task; without, it is a conversation.
//!
//!     cargo run --release --example code -- --root DIR 'Make `cargo test` pass.'

mod agent;
mod chat;
mod mending;
mod show;
mod test_command;
#[cfg(test)]
mod tests;

use std::{io::IsTerminal, process::ExitCode};

use anyhow::Context;
use clap::Parser;
use handloop::{Loop, Run, Stop};
use handloop_examples::{Flags, finish, note, watch};
use handloop_fs::Workspace;
use handloop_shell::{Sandbox, Shell};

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
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let Arguments { flags, test, yes, no_sandbox } = Arguments::parse();
    let is_chat = flags.prompt.is_none() && std::io::stdin().is_terminal();
    let workspace = flags.workspace();
    let run = if is_chat { flags.run_or_empty().await? } else { flags.run().await? };
    let shell = if no_sandbox {
        Shell::unconfined(workspace.path())?
    } else {
        Shell::sandboxed(workspace.path(), Sandbox::new()).context("--no-sandbox does without")?
    };

    let builder = flags.agent().await?;
    let window = builder.model_info().context_window();
    let options = Options { test, is_chat, is_small_model: flags.model.is_own() };
    let builder = agent::agent(builder, &workspace, shell, options)?;
    let agent = if yes { builder } else { builder.ask_before_changes() }.build()?;

    let approvals = Approvals::new(yes);
    if !is_chat {
        return one_task(&agent, run, &workspace, approvals, flags.verbose).await;
    }
    Chat::new(workspace, approvals, window)?.run(&agent, run).await?;
    Ok(ExitCode::SUCCESS)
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
                    "There is no terminal to ask on. Use one, or --yes for all but an interrupted call.",
                );
                return Ok(finish(&run, &outcome));
            }
            eprint!("{}", show::QUESTION);
            match read_line().await {
                Some(answer) => approvals.decide(&mut run, &held, &answer)?,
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
