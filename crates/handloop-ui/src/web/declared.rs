//! The tools that a request brings.

use handloop::{Loop, Value, json};
use serde::Deserialize;

use crate::client_tool::client_tool;

const MAX_TOOLS: usize = 128;

#[derive(Debug, Deserialize)]
pub(crate) struct Declared {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
    description: String,
    parameters: Option<Value>,
}

/// The agent with these tools too.
pub(super) fn add(agent: &Loop, declared: Vec<Declared>) -> Result<Loop, String> {
    if declared.len() > MAX_TOOLS {
        return Err(format!("A request can bring at most {MAX_TOOLS} tools."));
    }
    let has = |agent: &Loop, name: &str| agent.tools().iter().any(|tool| tool.name() == name);
    let mut tools = Vec::new();
    for Declared { name, description, parameters } in declared {
        if has(agent, &name) {
            return Err(format!("The agent has a tool named {name:?} already."));
        }
        let mut schema = parameters.unwrap_or(json!({}));
        // Clients give an empty schema for a tool without arguments.
        if schema == json!({}) {
            schema = json!({"type": "object", "properties": {}});
        }
        tools.push(client_tool(name, description, schema));
    }
    // The last source loses any clash, so a client's tool can never stand in for one of the host's.
    let source = tools.clone();
    let extended = agent.to_builder().tool_source(move || source.clone()).build();
    let extended = extended.map_err(|why| why.to_string())?;
    match tools.iter().find(|tool| !has(&extended, tool.name())) {
        None => Ok(extended),
        Some(tool) => Err(format!(
            "The tool {:?} cannot be used. It needs a free name of 1 to 64 letters, digits, `_` or \
             `-`, and the JSON Schema of an object.",
            tool.name()
        )),
    }
}
