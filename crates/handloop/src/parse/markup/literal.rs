//! Calls that are written as data or code: JSON envelopes, and Python.

use crate::{
    parse::{
        cursor::Cursor,
        node::{Fault, Node},
        unwrap::ARGUMENT_KEYS,
    },
    tool::Toolbox,
};

const NAME_KEYS: [&str; 5] = ["name", "tool_name", "tool", "function", "function_name"];
const NESTING_KEYS: [&str; 3] = ["tool_calls", "tool_call", "function_call"];

/// A whole call, not yet checked against any tool.
#[derive(Debug)]
pub(crate) struct Written {
    pub(crate) name: String,
    pub(crate) arguments: Node,
}

pub(super) type Calls = Result<Vec<Written>, Fault>;

/// Whether a marker has said that a call follows. Without one, more must look like a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marker {
    Present,
    Absent,
}

/// Reads JSON envelopes or Python calls, if either begins here.
pub(super) fn literal_calls(cursor: &mut Cursor<'_>, marker: Marker) -> Option<Calls> {
    let text = cursor.rest();
    if is_json(text) {
        return Some(envelopes(cursor, marker));
    }
    match text.strip_prefix('[') {
        Some(items) if is_python_call(items.trim_start()) => Some(python_list(cursor)),
        None if is_python_call(text.trim_start()) => Some(python_statements(cursor)),
        _ => None,
    }
}

/// Whether unreadable text starts as a call to one of the tools does.
pub(super) fn begins_call(text: &str, tools: &Toolbox) -> bool {
    let mut words = text.split(|c| !is_name_char(c)).filter(|word| !word.is_empty()).take(5);
    let is_tool = |word: &str| tools.resolve(word).is_some();
    if is_json(text) {
        return words.any(|word| NAME_KEYS.contains(&word)) && words.any(is_tool);
    }
    text.starts_with('[') && words.next().is_some_and(is_tool)
}

pub(super) fn is_json(text: &str) -> bool {
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{')
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn is_python_call(text: &str) -> bool {
    text.starts_with(is_name_char) && text.trim_start_matches(is_name_char).starts_with('(')
}

fn python_call(cursor: &mut Cursor<'_>) -> Result<Written, Fault> {
    let name = cursor.take_while(is_name_char).into();
    if !cursor.eat("(") {
        return Err(cursor.fault());
    }
    Ok(Written { name, arguments: cursor.keywords()? })
}

fn python_list(cursor: &mut Cursor<'_>) -> Calls {
    let mut calls = Vec::new();
    cursor.eat("[");
    cursor.sequence("]", |cursor| {
        calls.push(python_call(cursor)?);
        Ok(())
    })?;
    Ok(calls)
}

fn python_statements(cursor: &mut Cursor<'_>) -> Calls {
    let mut calls = vec![python_call(cursor)?];
    while skip_to_next(cursor, is_python_call) {
        calls.push(python_call(cursor)?);
    }
    Ok(calls)
}

/// Reads one envelope or several.
fn envelopes(cursor: &mut Cursor<'_>, marker: Marker) -> Calls {
    let mut calls = Vec::new();
    loop {
        calls.extend(open_envelope(cursor.value()?, marker)?);
        if !skip_to_next(cursor, |next| next.starts_with('{')) {
            return Ok(calls);
        }
    }
}

/// Moves past space, commas and semicolons if another call follows them, and says whether one does.
fn skip_to_next(cursor: &mut Cursor<'_>, is_call: impl Fn(&str) -> bool) -> bool {
    let mut ahead = *cursor;
    ahead.take_while(|c| c.is_whitespace() || matches!(c, ';' | ','));
    if !is_call(ahead.rest()) {
        return false;
    }
    *cursor = ahead;
    true
}

/// Takes `{"name": …, "arguments": …}`, a list of such, or OpenAI's nesting of them. Any other
/// key makes it something else, such as data or a tool's definition.
fn open_envelope(node: Node, marker: Marker) -> Calls {
    let mut fields = match node {
        Node::Object(fields) => fields,
        Node::Array(items) => {
            let mut calls = Vec::new();
            for item in items {
                calls.extend(open_envelope(item, marker)?);
            }
            return Ok(calls);
        }
        _ => return Err(Fault::Misshapen),
    };
    // Beside a name alone, these keys could be arguments that lost their wrapping.
    let has_arguments = ARGUMENT_KEYS.iter().any(|key| fields.contains_key(*key));
    if has_arguments || matches!(fields.get("function"), Some(Node::Object(_))) {
        fields.retain(|key, _| !matches!(key.as_str(), "id" | "type" | "tool_call_id" | "index"));
    }
    let mut take = |keys: &[&str]| keys.iter().find_map(|key| fields.remove(*key));
    let name = take(&NAME_KEYS).or_else(|| take(&NESTING_KEYS)).ok_or(Fault::Misshapen)?;
    let arguments = take(&ARGUMENT_KEYS);
    if !fields.is_empty() {
        return Err(Fault::Misshapen);
    }
    match (name, arguments) {
        (Node::String(name), Some(arguments))
            if marker == Marker::Present || could_be_arguments(&arguments) =>
        {
            Ok(vec![Written { name, arguments }])
        }
        (Node::String(name), None) if marker == Marker::Present => {
            Ok(vec![Written { name, arguments: Node::empty_object() }])
        }
        (nested, None) => open_envelope(nested, marker),
        _ => Err(Fault::Misshapen),
    }
}

/// A schema in the place of arguments makes it a tool's definition, and a list or a number, data.
fn could_be_arguments(node: &Node) -> bool {
    match node {
        Node::Object(fields) => !(fields.contains_key("properties") && fields.contains_key("type")),
        Node::String(_) | Node::Null => true,
        Node::Array(_) | Node::Number(_) | Node::Bool(_) => false,
    }
}
