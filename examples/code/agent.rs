//! A coding agent that starts from the failing test, and is not done until that passes.

use handloop::{LoopBuilder, Message, Run, Status, ToolCall, json};
use handloop_agents::{Grounded, MustPass};
use handloop_fs::Workspace;
use handloop_shell::Shell;

use super::{mending, test_command};

const INSTRUCTIONS: &str = "You are a coding agent in a project's folder. Make the smallest change \
    that does the task, and read a file before you change it. Do not change a test to make it \
    pass. Then say briefly what you did.";

#[derive(Clone, Default)]
pub struct Options {
    /// The test command, in place of one that the request names.
    pub test: Option<String>,
    /// Most turns of a conversation are not about that test, so it runs only after a change.
    pub is_chat: bool,
    /// What skills and servers add to the instructions.
    pub sections: Vec<String>,
}

pub fn agent(
    mut builder: LoopBuilder,
    workspace: &Workspace,
    shell: Shell,
    options: Options,
) -> std::io::Result<LoopBuilder> {
    let window = builder.model_info().context_window();
    let project = workspace.instructions(window.map_or(32 << 10, |tokens| tokens as usize / 2))?;
    let first_command = if options.is_chat { None } else { options.test.clone() };
    let mut sections = [vec![INSTRUCTIONS.into(), project], options.sections].concat();
    sections.retain(|section| !section.is_empty());
    if builder.model_info().is_small() {
        // It is asked for code in its answer, and not for a call.
        builder = builder.choose_first(false);
        builder = builder.prepare_step(mending::coach).answer_retries(mending::RETRIES);
    }
    Ok(builder
        .instructions(sections.join("\n\n"))
        .tool(workspace.find_passages())
        .tools(workspace.reading_tools())
        .tools(workspace.writing_tools())
        .tool(shell)
        .first_look(move |run| Vec::from_iter(test(run, first_command.as_deref())))
        .first_look(look_around)
        .hooks(mending::SaveCode(workspace.clone()))
        .hooks(MustPass::new(move |run| test(run, options.test.as_deref())))
        .hooks(Grounded::only_citations())
        .stop_runaways(true))
}

/// The call that runs the flag's test command, or else the request's.
fn test(run: &Run, flag: Option<&str>) -> Option<ToolCall> {
    let request = run.prompt()?.text();
    let command = flag.or_else(|| test_command::find(&request))?;
    Some(ToolCall::new("run_command", json!({ "command": command }).to_string()))
}

/// Finds the code that a failure is about. Without one, a new conversation gets a map of the
/// project and the passages for its request.
fn look_around(run: &Run) -> Vec<ToolCall> {
    let request = run.prompt().map(Message::text).unwrap_or_default();
    let find = |query: &str| ToolCall::new("find_passages", json!({ "query": query }).to_string());
    if let Some((_, failure)) = run.turn_calls().find(|(_, test)| test.status() == Status::Failed) {
        let last_lines: Vec<_> = failure.text().lines().rev().skip(1).take(8).collect();
        return vec![find(&format!("{request}\n{}", last_lines.join("\n")))];
    }
    if run.replies().next().is_some() {
        return Vec::new();
    }
    vec![ToolCall::new("list_files", "{}"), find(&request)]
}
