//! `run_command`, on temporary files and loopback listeners of its own.
#![cfg(target_os = "linux")]

mod commands;
mod sandbox;

use handloop::{AnyTool, json};
use handloop_shell::Shell;

/// The tool's text, or its error's.
async fn run(shell: &Shell, command: &str, seconds: u64) -> Result<String, String> {
    let result = AnyTool::from(shell.clone())
        .call(json!({"command": command, "timeout_seconds": seconds}))
        .await;
    result.map(|output| output.as_text().into()).map_err(|error| error.message().into())
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}
