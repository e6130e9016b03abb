//! The skills and MCP servers that the user already has.

use std::path::{Path, PathBuf};

use handloop::{AnyTool, LoopBuilder};
use handloop_examples::note;
use handloop_fs::{Skills, find_tools, find_tools_for_prompt};
use handloop_mcp::{Client, Connection, connect_all, read_config};

use crate::sign_in::ByPasting;

/// The folders that were named, and then the project's own.
pub fn skills(root: &Path, named: Vec<PathBuf>) -> Skills {
    let usual = [".agents/skills", ".claude/skills"].map(|folder| root.join(folder));
    let skills =
        Skills::load(named.into_iter().chain(usual.into_iter().filter(|folder| folder.is_dir())));
    for problem in skills.problems() {
        note(format!("! {problem}"));
    }
    skills
}

pub async fn servers(
    file: Option<&Path>,
    mut connections: Vec<Connection>,
) -> anyhow::Result<Vec<Client>> {
    if let Some(file) = file {
        connections.extend(read_config(file)?);
    }
    let connections = connections.into_iter().map(|connection| {
        connection.elicitation().oauth(ByPasting).on_left_out(|why| note(format!("! {why}")))
    });
    let (clients, failures) = connect_all(connections).await;
    for failure in failures {
        note(format!("! {failure}"));
    }
    Ok(clients)
}

pub fn instructions(skills: &Skills, servers: &[Client]) -> Vec<String> {
    let mut sections = vec![skills.instructions()];
    for server in servers.iter().filter(|server| !server.instructions().is_empty()) {
        let name = server.name().unwrap_or_default();
        sections
            .push(format!("The server of the `{name}_` tools says:\n{}", server.instructions()));
    }
    sections
}

/// The servers' tools are deferred if they would fill a tenth of the window, or 10,000 tokens.
pub fn with_tools(builder: LoopBuilder, servers: Vec<Client>) -> LoopBuilder {
    let tools = move || servers.iter().flat_map(Client::tools).collect::<Vec<_>>();
    let tokens: u64 = tools().iter().map(|tool| tool.definition().estimated_tokens()).sum();
    let window = builder.model_info().context_window().unwrap_or(u64::MAX);
    if tokens <= (window / 10).min(10_000) {
        return builder.tool_source(tools);
    }
    builder
        .tool_source(move || tools().into_iter().map(AnyTool::deferred).collect())
        .tool(find_tools())
        .first_look(find_tools_for_prompt)
}
