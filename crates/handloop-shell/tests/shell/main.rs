//! `run_command`, on temporary files and loopback listeners of its own.
#![cfg(target_os = "linux")]

mod commands;
mod development;
mod files;
mod jobs;
#[cfg(feature = "rules")]
mod rules;
mod sandbox;
mod secrets;

use handloop::{AnyTool, json};
use handloop_shell::Shell;

/// The tool's text, or its error's.
async fn run(shell: &Shell, command: &str, seconds: u64) -> Result<String, String> {
    let result = AnyTool::from(shell.clone())
        .call(json!({"command": command, "timeout_seconds": seconds}))
        .await;
    result.map(|output| output.as_text().into()).map_err(|error| error.message().into())
}

/// Each command must fail, be told of the sandbox, and print no secret.
async fn assert_all_refused(shell: &Shell, commands: &[&str]) {
    for command in commands {
        let text = run(shell, command, 60).await.expect_err(command);
        assert!(text.contains("The sandbox probably denied") && !text.contains("SECRET"), "{text}");
    }
}

async fn eventually(holds: impl Fn() -> bool) {
    for _ in 0..1000 {
        if holds() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("it never happened");
}

/// This program, to run one test in a process of its own.
fn again(test: &str) -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test]).env("IS_INNER", "1");
    command
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}
