//! What a person is shown before a change, and what their answer means.

use std::collections::HashSet;

use handloop::{Error, HeldCall, Hold, Run, Value, serde_json};
use handloop_examples::{inert, length_warning, revealed, unpadded};
use handloop_fs::Workspace;

pub const QUESTION: &str = "Approve? [y]es, [n]o or why not, [a]lways: ";
pub const BOLD: u8 = 1;
pub const DIM: u8 = 2;
pub const RED: u8 = 31;
const GREEN: u8 = 32;
pub const CYAN: u8 = 36;

pub fn paint(colour: u8, text: &str) -> String {
    format!("\x1b[{colour}m{}\x1b[0m", inert(text))
}

pub fn diff(diff: &str) -> String {
    let lines = diff.lines().map(|line| match line.as_bytes().first() {
        Some(b'+') => paint(GREEN, line),
        Some(b'-') => paint(RED, line),
        _ => paint(DIM, line),
    });
    lines.map(|line| line + "\n").collect()
}

/// All of what a call would do: its diff, or its whole command.
pub async fn proposal(workspace: &Workspace, held: &HeldCall, in_colour: bool) -> String {
    let call = held.call();
    let warning = match held.hold() {
        Hold::Interrupted => {
            "This was interrupted, and may have had its effect. Approving runs it again.\n"
        }
        _ => "",
    };
    let arguments: Value = serde_json::from_str(call.arguments()).unwrap_or_default();
    let change = match workspace.preview(call).await {
        Some(Ok(changes)) => {
            // A file's own line endings are nothing to warn of.
            let changes = revealed(&changes.replace("\r\n", "\n"));
            if in_colour { diff(&changes) } else { changes }
        }
        Some(Err(refusal)) => {
            // A call before it may yet make it possible, so the person must still see all of it.
            revealed(&format!("{arguments:#}\nAs things stand this will fail: {refusal}\n"))
        }
        None => {
            format!("$ {}\n", unpadded(arguments["command"].as_str().unwrap_or(call.arguments())))
        }
    };
    format!("{change}{}{warning}", length_warning(&change))
}

/// What is approved without asking. That never covers a call that a crash interrupted.
pub struct Approvals {
    all: bool,
    tools: HashSet<String>,
}

impl Approvals {
    pub fn new(all: bool) -> Self {
        Self { all, tools: HashSet::new() }
    }

    /// The next held call that the person must decide.
    pub fn next(&self, run: &mut Run) -> Result<Option<HeldCall>, Error> {
        loop {
            match run.held().next() {
                Some(held) if held.hold() == Hold::Approval && self.covers(held.call().name()) => {
                    run.approve(held.id())?
                }
                other => return Ok(other),
            }
        }
    }

    fn covers(&self, tool: &str) -> bool {
        self.all || self.tools.contains(tool)
    }

    pub fn decide(&mut self, run: &mut Run, held: &HeldCall, answer: &str) -> Result<(), Error> {
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => run.approve(held.id()),
            "a" | "always" => {
                self.tools.insert(held.call().name().into());
                run.approve(held.id())
            }
            "" | "n" | "no" => run.deny(held.id(), "The user said no."),
            _ => run.deny(held.id(), &format!("The user said: {answer}")),
        }
    }
}
