//! The four ways in which models write a call: a JSON envelope, a name and then JSON, a name and
//! then tagged arguments, and Python.

use super::{
    Written,
    tag::{Kind, Tag},
};
use crate::{
    reading::{
        coerce::ARGUMENT_KEYS,
        lenient::{self, Cursor, Fault, Fields, Node},
    },
    tool::Toolbox,
};

pub(super) type Calls = Result<Vec<Written>, Fault>;

const NAME_KEYS: [&str; 5] = ["name", "tool_name", "tool", "function", "function_name"];

/// Reads what follows an opening marker. `None` means that the marker was only mentioned.
pub(super) fn marked(opener: &Tag<'_>, cursor: &mut Cursor<'_>, tools: &Toolbox) -> Option<Calls> {
    if let Some(name) = opener.name() {
        let arguments = if opener.is_empty { Ok(no_arguments()) } else { body(cursor) };
        return Some(arguments.map(|arguments| vec![Written { name: name.into(), arguments }]));
    }
    if opener.kind == Kind::Function {
        return None;
    }
    let after_a_space = cursor.rest().starts_with(' ');
    let on_a_new_line = cursor.rest().starts_with(['\n', '\r']);
    cursor.skip_space();
    if cursor.clone().tag_if(Tag::opens_call).is_some() {
        return Some(Ok(Vec::new()));
    }
    let fenced = cursor.open_fence().is_some();
    cursor.skip_space();
    let calls = match literal(cursor, true).or_else(|| named(cursor)) {
        // As in "between <tool_call> and </tool_call>".
        Some(Ok(calls)) if after_a_space && calls.iter().all(|it| is_a_word(it, tools)) => {
            return None;
        }
        Some(calls) => calls,
        None if cursor.rest().is_empty() => Err(Fault::CutOff),
        None if on_a_new_line || opener.is_special || cursor.rest().starts_with('<') => {
            Err(Fault::Misshapen)
        }
        None => return None,
    };
    close_fence(cursor, fenced);
    Some(calls)
}

fn is_a_word(call: &Written, tools: &Toolbox) -> bool {
    let is_plain = call.name.chars().all(char::is_alphabetic) && call.arguments == no_arguments();
    is_plain && tools.resolve(&call.name).is_none()
}

/// Reads a reply that has no markers. `None` means that it is prose, and no calls that it is data.
pub(super) fn unmarked(mut cursor: Cursor<'_>, tools: &Toolbox) -> Option<Calls> {
    let language = cursor.open_fence();
    cursor.skip_space();
    let start = cursor.rest();
    if let Some(tag) = cursor.tag().filter(|_| language.is_some()) {
        // Quoted, so it must not run. But a reply that is nothing else is no answer either.
        return (tag.opens_call() && start.trim_end().ends_with("```"))
            .then_some(Err(Fault::Misshapen));
    }
    cursor = Cursor::new(start);
    let is_python = !is_json(start);
    let calls = literal(&mut cursor, false)?;
    close_fence(&mut cursor, language.is_some());
    while cursor.end_marker() {}

    let known = |call: &Written| tools.resolve(&call.name).is_some();
    match calls {
        Err(Fault::Misshapen) if cursor.rest().trim().is_empty() => Some(Ok(Vec::new())),
        Err(Fault::Misshapen) => None,
        Err(fault) => begins_call(start, tools).then_some(Err(fault)),
        Ok(_) if !cursor.rest().trim().is_empty() => None,
        Ok(calls) if is_python && !calls.iter().any(known) => None,
        // Data can have a `name` and `args` too. Only the usual keys mark a call to an unknown tool.
        Ok(calls)
            if !calls.iter().any(known)
                && !start.contains("arguments")
                && !start.contains("parameters") =>
        {
            Some(Ok(Vec::new()))
        }
        // Without a list around it, a Python call may as well be an example.
        Ok(_) if is_python && !start.starts_with('[') => {
            (language != Some("python")).then_some(Err(Fault::Misshapen))
        }
        Ok(calls) => Some(Ok(calls)),
    }
}

/// Whether unreadable text starts as a call to one of the tools does.
pub(super) fn begins_call(text: &str, tools: &Toolbox) -> bool {
    let mut words = text.split(|c| !is_name_char(c)).filter(|word| !word.is_empty()).take(5);
    let is_tool = |word: &str| tools.resolve(word).is_some();
    match is_json(text) {
        true => words.any(|word| NAME_KEYS.contains(&word)) && words.any(is_tool),
        false => text.starts_with('[') && words.next().is_some_and(is_tool),
    }
}

fn close_fence(cursor: &mut Cursor<'_>, fenced: bool) {
    if fenced {
        cursor.skip_space();
        cursor.eat("```");
    }
}

fn is_json(text: &str) -> bool {
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with('{')
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn no_arguments() -> Node {
    Node::Object(Fields::new())
}

/// Reads JSON envelopes or Python calls, if either begins here.
pub(super) fn literal(cursor: &mut Cursor<'_>, is_marked: bool) -> Option<Calls> {
    let item = cursor.rest().strip_prefix('[');
    let (is_list, is_python) =
        (item.is_some(), is_python_call(item.unwrap_or(cursor.rest()).trim_start()));
    if !is_python && !is_json(cursor.rest()) {
        return None;
    }
    let mut calls = Vec::new();
    let mut python = |cursor: &mut Cursor<'_>| {
        let name = cursor.take_while(is_name_char).into();
        let arguments =
            if cursor.eat("(") { cursor.keywords()? } else { return Err(cursor.fault()) };
        calls.push(Written { name, arguments });
        Ok(())
    };
    let read = match (is_python, is_list) {
        (true, true) => {
            cursor.eat("[");
            cursor.sequence("]", python)
        }
        (true, false) => loop {
            let read = python(cursor);
            if read.is_err() || !cursor.skip_to_next(is_python_call) {
                break read;
            }
        },
        (false, _) => envelopes(cursor, is_marked, &mut calls),
    };
    Some(read.map(|()| calls))
}

/// Reads one envelope or several, with space, commas or semicolons between them.
fn envelopes(
    cursor: &mut Cursor<'_>,
    is_marked: bool,
    calls: &mut Vec<Written>,
) -> Result<(), Fault> {
    loop {
        open_envelope(cursor.value()?, is_marked, calls).ok_or(Fault::Misshapen)?;
        if !cursor.skip_to_next(|next| next.starts_with('{')) {
            return Ok(());
        }
    }
}

fn is_python_call(text: &str) -> bool {
    text.starts_with(is_name_char) && text.trim_start_matches(is_name_char).starts_with('(')
}

impl Cursor<'_> {
    /// Moves past space, commas and semicolons, if another call follows them.
    fn skip_to_next(&mut self, is_call: impl Fn(&str) -> bool) -> bool {
        let mut ahead = *self;
        ahead.take_while(|c| c.is_whitespace() || matches!(c, ';' | ','));
        is_call(ahead.rest()).then(|| *self = ahead).is_some()
    }
}

/// Takes `{"name": …, "arguments": …}`, a list of such, or OpenAI's nesting of them. Any other
/// key makes it something else, such as data or a tool's definition.
fn open_envelope(node: Node, is_marked: bool, calls: &mut Vec<Written>) -> Option<()> {
    let mut fields = match node {
        Node::Array(items) => {
            return items.into_iter().try_for_each(|item| open_envelope(item, is_marked, calls));
        }
        Node::Object(fields) => fields,
        _ => return None,
    };
    // Beside a name alone, these could be arguments that lost their wrapping.
    let is_wrapped = |(key, value): (&String, &Node)| {
        ARGUMENT_KEYS.contains(&&**key) || (key == "function" && matches!(value, Node::Object(_)))
    };
    if fields.iter().any(is_wrapped) {
        fields.retain(|key, _| !matches!(key.as_str(), "id" | "type" | "tool_call_id" | "index"));
    }
    let mut take = |keys: &[&str]| keys.iter().find_map(|key| fields.remove(*key));
    let name = take(&NAME_KEYS).or_else(|| take(&["tool_calls", "tool_call", "function_call"]))?;
    let arguments = take(&ARGUMENT_KEYS);
    let is_schema = |it: &Fields| it.contains_key("properties") && it.contains_key("type");
    match (name, arguments) {
        _ if !fields.is_empty() => None,
        (Node::String(_), Some(Node::Object(schema))) if !is_marked && is_schema(&schema) => None,
        (Node::String(_), Some(Node::Array(_) | Node::Number(_) | Node::Bool(_))) if !is_marked => {
            None
        }
        (Node::String(name), arguments) if is_marked || arguments.is_some() => {
            calls.push(Written { name, arguments: arguments.unwrap_or_else(no_arguments) });
            Some(())
        }
        (inner, None) => open_envelope(inner, is_marked, calls),
        _ => None,
    }
}

/// Reads a tool's name and the arguments after it, if what follows the name shows that it is one.
fn named(cursor: &mut Cursor<'_>) -> Option<Calls> {
    let word = |cursor: &mut Cursor<'_>| {
        cursor.skip_space();
        cursor.take_while(|c| is_name_char(c) || c == ':').to_owned()
    };
    let mut ahead = *cursor;
    let mut name = Some(word(&mut ahead)).filter(|name| !name.is_empty())?;
    let mut is_certain = false;
    while let Some(tag) = ahead.tag_if(|tag| matches!(tag.kind, Kind::Separator | Kind::Id)) {
        // DeepSeek puts the call's type first: `function<sep>NAME`. Other words here are ids.
        let next = word(&mut ahead);
        if tag.kind == Kind::Separator && !next.is_empty() {
            name = next;
        }
        is_certain = true;
    }
    let mut body_start = ahead;
    body_start.skip_space();
    let rest = body_start.rest();
    if !(is_certain || rest.is_empty() || rest.starts_with(['{', '<']) || rest.starts_with("```")) {
        return None;
    }
    *cursor = ahead;
    Some(body(cursor).map(|arguments| vec![Written { name, arguments }]))
}

pub(super) fn with_json(name: &str, cursor: &mut Cursor<'_>) -> Result<Written, Fault> {
    Ok(Written { name: name.into(), arguments: json(cursor)? })
}

fn json(cursor: &mut Cursor<'_>) -> Result<Node, Fault> {
    let fenced = cursor.open_fence().is_some();
    let arguments = cursor.value()?;
    close_fence(cursor, fenced);
    Ok(arguments)
}

/// Reads the arguments that follow a tool's name. Tagged ones need the call's closing marker,
/// since without it there could be more to come.
fn body(cursor: &mut Cursor<'_>) -> Result<Node, Fault> {
    cursor.skip_space();
    if cursor.rest().starts_with(['{', '`']) {
        return json(cursor);
    }
    let mut fields = Fields::new();
    while !cursor.end_marker() {
        let opens = |tag: &Tag<'_>| matches!(tag.kind, Kind::Parameter | Kind::Key) && !tag.closes;
        let Some(tag) = cursor.tag_if(opens) else {
            let has_tag = cursor.rest().bytes().take(200).any(|byte| byte == b'>');
            return Err(if has_tag { Fault::Misshapen } else { Fault::CutOff });
        };
        let (key, node) = argument(&tag, cursor)?;
        lenient::insert(&mut fields, key.into(), node)?;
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
    if opener.detail.contains("string=\"false\"") {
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
        let opens_next =
            |tag: &Tag<'_>| matches!(tag.kind, Kind::Parameter | Kind::Key) && !tag.closes;
        let goes_on = |tag: &Tag<'_>| tag.ends_call() || opens_next(tag);
        if tag.kind == kind && tag.closes && cursor.clone().tag_if(goes_on).is_some() {
            return Ok(&start[..passed + before.len()]);
        }
        // The closing tag was forgotten, or this is text. Nobody can tell which.
        if opens_next(&tag) {
            return Err(Fault::Misshapen);
        }
    }
}
