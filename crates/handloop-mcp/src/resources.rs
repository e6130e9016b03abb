//! A server's resources, as two tools.

use std::sync::Arc;

use handloop::{
    AnyTool, Effect, JsonSchema, ToolError, ToolOutput, WithContext, schemars, tool_fn,
};
use rmcp::model::{CallToolResult, ContentBlock, ReadResourceRequestParams};
use serde::Deserialize;

use crate::{content, session::Session};

const LIST: &str = "Returns the address of each document that this server has, and what it is.";
const READ: &str = "Returns one of this server's documents, by an address from its list.";
/// For the note on what was left out.
const NOTE_BYTES: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    /// Optional: list only those that have this text.
    containing: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    /// The address, with any `{parameter}` filled in.
    uri: String,
}

pub(crate) fn tools(session: &Arc<Session>) -> [AnyTool; 2] {
    let (listing, reading) = (session.clone(), session.clone());
    let list = async move |WithContext(ListArgs { containing }, context)| {
        list(&listing, &containing.unwrap_or_default(), context.output_budget()).await
    };
    let read = async move |ReadArgs { uri }| read(&reading, uri).await;
    [tool_fn("list_resources", LIST, list), tool_fn("read_resource", READ, read)]
        .map(|tool| tool.with_effect(Effect::Read))
}

async fn list(session: &Session, wanted: &str, budget: usize) -> Result<ToolOutput, ToolError> {
    let link = session.link_for_call().await?;
    let resources = link.service.list_all_resources().await;
    let resources = resources.map_err(|error| session.failed(&link, error))?;
    // Many servers do not know this request.
    let templates = link.service.list_all_resource_templates().await.unwrap_or_default();
    let templates =
        templates.into_iter().map(|one| (one.uri_template, one.description.unwrap_or(one.name)));
    let resources = resources.into_iter().map(|one| (one.uri, one.description.unwrap_or(one.name)));

    let (mut text, mut unshown, wanted) = (String::new(), 0, wanted.to_lowercase());
    for (address, about) in templates.chain(resources) {
        let line = format!("{address} - {about}\n");
        if !line.to_lowercase().contains(&wanted) {
            continue;
        }
        if text.len() + line.len() + NOTE_BYTES > budget {
            unshown += 1;
        } else {
            text += &line;
        }
    }
    if unshown > 0 {
        text += &format!("[{unshown} more did not fit. Use `containing` to see fewer.]");
    } else if text.is_empty() {
        text += "There are none.";
    }
    Ok(text.trim_end().into())
}

async fn read(session: &Session, uri: String) -> Result<ToolOutput, ToolError> {
    let link = session.link_for_call().await?;
    let read = link.service.read_resource(ReadResourceRequestParams::new(uri)).await;
    let parts = read.map_err(|error| session.failed(&link, error))?.contents;
    content::output(CallToolResult::success(
        parts.into_iter().map(ContentBlock::resource).collect(),
    ))
}
