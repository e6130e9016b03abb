//! An agent that starts from the best passages for a question, and must answer from what it was shown.

use handloop::{Grounded, LoopBuilder, Message, ToolCall, json};
use handloop_fs::Workspace;

const INSTRUCTIONS: &str = "You answer questions about the files of a project, from the lines \
    that tools return. Answer in one or two sentences, and cite the line that shows it, as \
    path:line. If the lines do not show the answer, search again with other words. If you cannot \
    find it, say so. Never guess.";

pub fn agent(builder: LoopBuilder, workspace: &Workspace) -> LoopBuilder {
    builder
        .instructions(INSTRUCTIONS)
        .tool(workspace.find_passages())
        .tools(workspace.reading_tools())
        .first_look(|run| {
            let question = run.prompt().map(Message::text).unwrap_or_default();
            vec![ToolCall::new("find_passages", json!({ "query": question }).to_string())]
        })
        .check(Grounded::with_citation())
        .stop_runaways(true)
}
