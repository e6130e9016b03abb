//! Takes arguments out of a string, a list of one, or the whole call that was written around them.

use super::{
    lenient,
    node::{Fields, Node},
    schemas::required,
};
use crate::{
    support::{iter::only, name::folded},
    tool::ToolDefinition,
};

/// The keys under which models put a call's arguments.
pub(super) const ARGUMENT_KEYS: [&str; 5] = ["arguments", "parameters", "args", "input", "params"];
const MAX_WRAPPINGS: usize = 4;

pub(super) fn unwrapped(mut node: Node, tool: &ToolDefinition) -> Node {
    for _ in 0..MAX_WRAPPINGS {
        node = match node {
            Node::Null => Node::empty_object(),
            Node::String(text) if text.trim().is_empty() => Node::empty_object(),
            Node::String(text) => match lenient::document(&text) {
                Ok(inner) => inner,
                Err(_) => return Node::String(text),
            },
            Node::Array(mut items) if items.len() == 1 => items.remove(0),
            Node::Object(mut fields) => {
                match key_of_arguments(&fields, tool).and_then(|key| fields.remove(key)) {
                    Some(inner) => inner,
                    None => return Node::Object(fields),
                }
            }
            other => return other,
        };
    }
    node
}

/// Where an object holds the arguments, if it is a call's envelope and cannot be the arguments.
fn key_of_arguments(fields: &Fields, tool: &ToolDefinition) -> Option<&'static str> {
    let is_closed = tool.schema()["additionalProperties"] == false;
    let has_required = required(tool.schema()).all(|key| fields.contains_key(key));
    if !is_closed && has_required {
        return None;
    }
    let others = fields.iter().filter(|(key, value)| !labels_call(key, value, tool));
    let (key, value) = only(others)?;
    let holds_object = match value {
        Node::String(text) => text.trim_start().starts_with('{'),
        other => matches!(other, Node::Object(_)),
    };
    if !holds_object || is_parameter(key, tool) {
        return None;
    }
    ARGUMENT_KEYS.into_iter().find(|known| known == key)
}

/// Whether a field only says that this is a call of the tool.
fn labels_call(key: &str, value: &Node, tool: &ToolDefinition) -> bool {
    match (key, value) {
        ("name", Node::String(name)) => folded(name).ends_with(&folded(tool.name())),
        ("type", Node::String(kind)) => kind == "function" && !is_parameter(key, tool),
        _ => false,
    }
}

fn is_parameter(key: &str, tool: &ToolDefinition) -> bool {
    tool.schema()["properties"].get(key).is_some()
}
