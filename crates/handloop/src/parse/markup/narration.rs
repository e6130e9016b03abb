//! Finds a call that stands in prose without a model family's markers, or with them inside code.
//!
//! The same text can announce a call, ask leave for it or show it as an example, in any language. So
//! nothing here reads the words around it.

use super::{
    calls,
    literal::{Calls, Marker, Written, begins_call, is_name_char, literal_calls},
};
use crate::{
    parse::{coerce::coerce, cursor::Cursor, node::Fault},
    support::iter::only,
    tool::Toolbox,
};

/// How much of a call's start, and of the text before it, is searched for a tool's name.
const CONTEXT_BYTES: usize = 240;

/// Reads the call with which a code span, a fence or an indented block begins.
pub(super) fn in_code(before: &str, code: &str, tools: &Toolbox) -> Option<Calls> {
    let is_block = code.starts_with("```") || !code.starts_with('`');
    let mut inside = code.trim().trim_matches(['`', '~']);
    if code.starts_with(['`', '~']) && is_block {
        // The fence names its language first.
        inside = inside.trim_start_matches(is_name_char);
    }
    while inside.trim_start().starts_with(['#', '/']) {
        inside = inside.trim_start().split_once('\n')?.1;
    }
    let mut cursor = Cursor::new(inside.trim());
    if !begins_python_call(cursor.rest(), tools) {
        return in_text(before, &mut cursor, tools);
    }
    // Python could as well be a line of a program, so it never runs. `name()` in a sentence is a name.
    let is_call = match literal_calls(&mut cursor, Marker::Absent)? {
        Ok(_) => cursor.rest().trim().is_empty() && (is_block || inside.contains('=')),
        Err(_) => is_block && !inside.trim().contains(")\n"),
    };
    is_call.then_some(Err(Fault::Narrated))
}

/// Whether it is worth trying to read a call here. That can cost a pass over all the rest.
pub(super) fn may_begin(before: &str, text: &str, tools: &Toolbox) -> bool {
    if text.starts_with('{') && named_tool(before, tools).is_some() {
        return true;
    }
    let is_data = text.starts_with(['{', '[']);
    (is_data && begins_call(opening(text), tools)) || begins_python_call(text, tools)
}

/// Reads a call to a tool that the loop has, or what begins as one.
pub(super) fn in_text(before: &str, cursor: &mut Cursor<'_>, tools: &Toolbox) -> Option<Calls> {
    let start = cursor.rest();
    if begins_python_call(start, tools) {
        literal_calls(cursor, Marker::Absent)?.ok()?;
        let is_only_a_name = start[..start.len() - cursor.rest().len()].ends_with("()")
            && !cursor.rest().trim_start_matches(' ').starts_with(['\r', '\n'])
            && !cursor.rest().trim_start().is_empty();
        return (!is_only_a_name).then_some(Err(Fault::Narrated));
    }
    let calls = if let Some(tag) = cursor.tag().filter(|tag| tag.opens_call()) {
        calls::marked(&tag, cursor, tools)?
    } else if begins_call(opening(start), tools) {
        literal_calls(cursor, Marker::Absent)?
    } else if start.starts_with('{') {
        return bare_arguments(before, cursor, tools).map(|call| Ok(vec![call]));
    } else {
        return None;
    };
    match calls {
        // A section's marker has the calls' own after it.
        Ok(calls) if calls.is_empty() => Some(Err(Fault::Narrated)),
        Ok(calls) if !calls.iter().any(|call| tools.resolve(&call.name).is_some()) => None,
        // Data with a `name`, such as a tool's definition, begins as a call does.
        Err(Fault::Misshapen) if !opening(start).contains("\"arguments\"") => None,
        calls => Some(calls),
    }
}

/// Whether a call in markers that follows this prose is set apart from it, as a model's own calls are.
/// After a colon or a question, or inside a sentence, it may only be shown.
pub(super) fn is_set_apart(prose: &str) -> bool {
    let end = &prose[prose.ceil_char_boundary(prose.len().saturating_sub(CONTEXT_BYTES))..];
    if end
        .trim_end_matches(|c: char| c.is_whitespace() || c == '*')
        .ends_with([':', '：', '?', '？', '؟'])
    {
        return false;
    }
    end.trim_end_matches([' ', '\t']).ends_with('\n')
        || end.ends_with(['.', '!', '…', '。', '！', '।'])
}

fn opening(text: &str) -> &str {
    &text[..text.floor_char_boundary(CONTEXT_BYTES)]
}

fn begins_python_call(text: &str, tools: &Toolbox) -> bool {
    let opening = opening(text);
    let after_name = opening.trim_start_matches(is_name_char);
    after_name.starts_with('(') && tools.get(&opening[..opening.len() - after_name.len()]).is_some()
}

/// The one tool that the last paragraph names.
fn named_tool<'t>(before: &str, tools: &'t Toolbox) -> Option<&'t str> {
    let end = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..];
    let paragraph = end.trim_end().rsplit("\n\n").next().unwrap_or_default();
    let words = || paragraph.split(|c: char| !is_name_char(c) || c == '.');
    only(tools.names().filter(|name| words().any(|word| word == *name)))
}

/// Reads an object that fits the one tool that the words before it name.
fn bare_arguments(before: &str, cursor: &mut Cursor<'_>, tools: &Toolbox) -> Option<Written> {
    let tool = tools.get(named_tool(before, tools)?)?;
    let arguments = cursor.value().ok()?;
    if !tool.accepts(&coerce(arguments.clone(), tool.definition())) {
        return None;
    }
    Some(Written { name: tool.name().into(), arguments })
}
