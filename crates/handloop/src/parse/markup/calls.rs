//! Decides whether a call stands after a marker or makes up a whole reply, and reads the calls
//! that are written as a name and then arguments.

use super::literal::{Calls, Marker, Written, begins_call, is_json, is_name_char, literal_calls};
use crate::{
    parse::{
        cursor::Cursor,
        lenient,
        node::{Fault, Fields, Node, insert_field},
        tag::{Kind, Tag},
    },
    tool::Toolbox,
};

/// Reads what follows an opening marker. `None` means that the marker was only mentioned.
pub(super) fn marked(opener: &Tag<'_>, cursor: &mut Cursor<'_>, tools: &Toolbox) -> Option<Calls> {
    if let Some(name) = opener.name() {
        if opener.is_empty && opener.says_more() {
            return Some(Err(Fault::Misshapen));
        }
        let arguments = if opener.is_empty { Ok(Node::empty_object()) } else { body(cursor) };
        return Some(arguments.map(|arguments| vec![Written { name: name.into(), arguments }]));
    }
    if opener.kind == Kind::Function {
        return None;
    }
    let after_a_space = cursor.rest().starts_with(' ');
    let on_a_new_line = cursor.rest().starts_with(['\n', '\r']);
    cursor.skip_space();
    // This marker opens a section, and each call in it has its own.
    if cursor.clone().tag_if(Tag::opens_call).is_some() {
        return Some(Ok(Vec::new()));
    }
    let is_fenced = cursor.open_fence().is_some();
    cursor.skip_space();
    let calls = match literal_calls(cursor, Marker::Present).or_else(|| named(cursor)) {
        // As in "between <tool_call> and </tool_call>".
        Some(Ok(calls)) if after_a_space && calls.iter().all(|call| is_a_word(call, tools)) => {
            return None;
        }
        Some(calls) => calls,
        None if cursor.rest().is_empty() => Err(Fault::CutOff),
        None if on_a_new_line || opener.is_special || cursor.rest().starts_with('<') => {
            Err(Fault::Misshapen)
        }
        None => return None,
    };
    if is_fenced {
        cursor.close_fence();
    }
    Some(calls)
}

fn is_a_word(call: &Written, tools: &Toolbox) -> bool {
    let is_plain =
        call.name.chars().all(char::is_alphabetic) && call.arguments == Node::empty_object();
    is_plain && tools.resolve(&call.name).is_none()
}

/// What a reply without markers is, taken as a whole.
pub(super) enum Whole {
    Prose,
    /// It is JSON but no call, so nothing inside it is one either.
    Data,
    Calls(Calls),
}

pub(super) fn unmarked(mut cursor: Cursor<'_>, tools: &Toolbox) -> Whole {
    let language = cursor.open_fence();
    cursor.skip_space();
    let start = cursor.rest();
    if language.is_some()
        && let Some(tag) = cursor.tag()
    {
        // It is quoted, so it must not run. But a reply that is nothing else is no answer either.
        if tag.opens_call() && start.trim_end().ends_with("```") {
            return Whole::Calls(Err(Fault::Misshapen));
        }
        return Whole::Prose;
    }
    let Some(calls) = literal_calls(&mut cursor, Marker::Absent) else { return Whole::Prose };
    if language.is_some() {
        cursor.close_fence();
    }
    while cursor.end_marker() {}

    let is_whole_reply = cursor.rest().trim().is_empty();
    let calls = match calls {
        Err(Fault::Misshapen) if is_whole_reply => return Whole::Data,
        Err(Fault::Misshapen) => return Whole::Prose,
        Err(fault) if begins_call(start, tools) => return Whole::Calls(Err(fault)),
        Ok(calls) if is_whole_reply => calls,
        _ => return Whole::Prose,
    };
    let names_tool = calls.iter().any(|call| tools.resolve(&call.name).is_some());
    if is_json(start) {
        // Data can have a `name` and `args` too. Only the usual keys mark a call to an unknown tool.
        let has_usual_key = start.contains("arguments") || start.contains("parameters");
        let is_call = names_tool || (has_usual_key && !calls.is_empty());
        return if is_call { Whole::Calls(Ok(calls)) } else { Whole::Data };
    }
    if names_tool && start.starts_with('[') {
        return Whole::Calls(Ok(calls));
    }
    // Without a list around it, a Python call may as well be an example.
    if names_tool && language != Some("python") {
        return Whole::Calls(Err(Fault::Misshapen));
    }
    Whole::Prose
}

/// Reads a tool's name and the arguments after it, if what follows the name shows that it is one.
fn named(cursor: &mut Cursor<'_>) -> Option<Calls> {
    let word = |cursor: &mut Cursor<'_>| {
        cursor.skip_space();
        cursor.take_while(|c| is_name_char(c) || c == ':').to_owned()
    };
    let mut ahead = *cursor;
    let mut name = word(&mut ahead);
    if name.is_empty() {
        return None;
    }
    let mut is_certain = false;
    while let Some(tag) = ahead.tag_if(|tag| matches!(tag.kind, Kind::Separator | Kind::Id)) {
        // DeepSeek puts the call's type first: `function<sep>NAME`. Other words here are ids.
        let next = word(&mut ahead);
        if tag.kind == Kind::Separator && !next.is_empty() {
            name = next;
        }
        is_certain = true;
    }
    let rest = ahead.rest().trim_start();
    let has_body = rest.is_empty() || rest.starts_with(['{', '<']) || rest.starts_with("```");
    if !is_certain && !has_body {
        return None;
    }
    *cursor = ahead;
    Some(body(cursor).map(|arguments| vec![Written { name, arguments }]))
}

pub(super) fn with_json(name: &str, cursor: &mut Cursor<'_>) -> Result<Written, Fault> {
    Ok(Written { name: name.into(), arguments: json(cursor)? })
}

fn json(cursor: &mut Cursor<'_>) -> Result<Node, Fault> {
    let is_fenced = cursor.open_fence().is_some();
    let arguments = cursor.value()?;
    if is_fenced {
        cursor.close_fence();
    }
    Ok(arguments)
}

/// Reads the arguments that follow a tool's name. Tagged ones need the call's closing marker,
/// since without it there could be more to come.
fn body(cursor: &mut Cursor<'_>) -> Result<Node, Fault> {
    cursor.tag_if(|tag| tag.kind == Kind::Wrapper);
    cursor.skip_space();
    if cursor.rest().starts_with(['{', '`']) {
        return json(cursor);
    }
    let mut fields = Fields::new();
    while !cursor.end_marker() {
        let Some(tag) = cursor.tag_if(Tag::opens_argument) else {
            let has_tag = cursor.rest().bytes().take(200).any(|byte| byte == b'>');
            return Err(if has_tag { Fault::Misshapen } else { Fault::CutOff });
        };
        let (key, node) = argument(&tag, cursor)?;
        insert_field(&mut fields, key.into(), node)?;
    }
    Ok(Node::Object(fields))
}

/// Reads one tagged argument. Its value is text, and the schema later says what that means.
fn argument<'a>(opener: &Tag<'a>, cursor: &mut Cursor<'a>) -> Result<(&'a str, Node), Fault> {
    if opener.kind == Kind::Key {
        let (key, _) = cursor.next_tag().ok_or(Fault::CutOff)?;
        cursor.tag_if(|tag| tag.kind == Kind::Value).ok_or_else(|| cursor.fault())?;
        return Ok((key.trim(), Node::String(text_until(Kind::Value, cursor)?.into())));
    }
    let key = opener.name().ok_or(Fault::Misshapen)?;
    let mut text = text_until(Kind::Parameter, cursor)?;
    if opener.holds_json() {
        return Ok((key, lenient::document(text)?));
    }
    // In the form `<parameter=KEY>`, the value has a line of its own.
    if opener.detail.starts_with('=') {
        let newline = if text.starts_with("\r\n") { "\r\n" } else { "\n" };
        text = text.strip_prefix(newline).unwrap_or(text);
        text = text.strip_suffix(newline).unwrap_or(text);
    }
    Ok((key, Node::String(text.into())))
}

/// A value can mention its own closing tag, so only one that is followed by another tag ends it.
fn text_until<'a>(kind: Kind, cursor: &mut Cursor<'a>) -> Result<&'a str, Fault> {
    let start = cursor.rest();
    loop {
        let passed = start.len() - cursor.rest().len();
        let (before, tag) = cursor.next_tag().ok_or(Fault::CutOff)?;
        let goes_on = |tag: &Tag<'_>| tag.ends_call() || tag.opens_argument();
        if tag.kind == kind && tag.closes && cursor.clone().tag_if(goes_on).is_some() {
            return Ok(&start[..passed + before.len()]);
        }
        // The closing tag was forgotten, or this is text. Nobody can tell which.
        if tag.opens_argument() {
            return Err(Fault::Misshapen);
        }
    }
}
