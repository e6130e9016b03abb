//! A whole reply that imitates a call in a format of its own, such as `<tool name="f" path="a"/>`.
//!
//! Such formats differ in their punctuation. Without it, each is a few words about calling, a
//! tool's name and the arguments. It runs only if every word has its place and the end is there.

use super::literal::{Calls, Written, is_name_char};
use crate::{
    parse::{
        cursor::Cursor,
        node::{Fault, Fields, Node, insert_field},
    },
    support::name,
    tool::{AnyTool, Effect, Toolbox},
};

const CALLING: &[&str] = &[
    "tool", "tools", "call", "calls", "calling", "toolcall", "function", "func", "invoke", "use",
    "action", "name", "run", "execute", "command", "request",
];
const HEADING_ARGUMENTS: &[&str] =
    &["arguments", "args", "parameters", "params", "input", "inputs", "with"];
/// A fence with another language holds a program.
const PLAIN_FENCES: &[&str] =
    &["", "xml", "json", "yaml", "text", "tool", "tool_call", "tool_code"];
const MAX_LEADING_WORDS: usize = 5;

/// `None` if the reply is no such thing.
pub(super) fn read(reply: &str, tools: &Toolbox) -> Option<Calls> {
    let mut cursor = Cursor::new(reply.trim());
    let language = cursor.open_fence();
    if language.is_some_and(|language| !PLAIN_FENCES.contains(&language)) {
        return None;
    }
    cursor.skip_space();
    let text = cursor.rest();
    // A known marker has its own reader, and a code span or a quotation only shows something.
    if cursor.clone().tag().is_some_and(|tag| !tag.is_empty) || text.starts_with(['`', '>', '~']) {
        return None;
    }

    let mut leading_words = 0;
    let written = loop {
        let word = next_word(&mut cursor)?;
        if tools.get(word).is_some() || !is_one_of(word, CALLING) {
            break word;
        }
        leading_words += 1;
        if leading_words > MAX_LEADING_WORDS {
            return None;
        }
    };
    let is_announced_tag = text.starts_with('<') && leading_words > 1;
    let Some(tool) = tools.resolve(written) else {
        let is_misspelt = is_announced_tag && name::closest(written, tools.names()).is_some();
        let call = Written { name: written.into(), arguments: Node::empty_object() };
        return is_misspelt.then(|| Ok(vec![call]));
    };
    let is_bare_tag = text.starts_with('<') && cursor.rest().trim_start() == "/>";
    if !is_announced_tag && !is_bare_tag && !begins_arguments(cursor, tool) {
        return None;
    }
    // Words that go on after the arguments, with no markup around it all, are about the call.
    let arguments = match arguments(cursor, tool) {
        Err(Fault::Narrated) if !text.starts_with('<') && leading_words == 0 => return None,
        Err(Fault::Narrated) if text.starts_with('{') => return None,
        Err(Fault::Narrated) => Err(Fault::Misshapen),
        arguments => arguments,
    };
    // "Use cook(dish='pie')" is a sentence, and may be advice.
    let lead_in = text.split(written).next().unwrap_or_default();
    if leading_words > 0
        && lead_in.chars().all(|c| c.is_alphabetic() || c == ' ')
        && is_closed(text)
    {
        return Some(Err(Fault::Narrated));
    }
    // Plain JSON could as well be a record of a decision, so only a read is run on its word.
    let could_be_data = text.starts_with('{') && tool.options().effect() != Effect::Read;
    if arguments.is_ok() && (language.is_some() || could_be_data || !is_closed(text)) {
        return Some(Err(Fault::Misshapen));
    }
    Some(arguments.map(|arguments| vec![Written { name: tool.name().into(), arguments }]))
}

fn next_word<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    cursor.take_while(|c| !c.is_alphanumeric());
    let word = cursor.take_while(|c| is_name_char(c) || c.is_alphanumeric());
    (!word.is_empty()).then_some(word)
}

/// Whether each part of a word such as `use_tool` is in the list.
fn is_one_of(word: &str, words: &[&str]) -> bool {
    word.split(['_', '-']).all(|part| words.iter().any(|known| known.eq_ignore_ascii_case(part)))
}

fn is_filler(word: &str) -> bool {
    word.split(['_', '-'])
        .all(|part| is_one_of(part, CALLING) || is_one_of(part, HEADING_ARGUMENTS))
}

fn is_parameter(word: &str, tool: &AnyTool) -> bool {
    tool.definition().schema()["properties"].get(word).is_some()
}

/// Moves to the next word or opening brace. `None` at the end.
fn skip_punctuation(cursor: &mut Cursor<'_>) -> Option<char> {
    cursor.take_while(|c| !c.is_alphanumeric() && c != '{');
    cursor.rest().chars().next()
}

/// Whether an object, or one of the tool's parameters with a value, comes next.
fn begins_arguments(mut cursor: Cursor<'_>, tool: &AnyTool) -> bool {
    for _ in 0..MAX_LEADING_WORDS {
        if skip_punctuation(&mut cursor) == Some('{') {
            return true;
        }
        let Some(word) = next_word(&mut cursor) else { return false };
        if is_parameter(word, tool) {
            return cursor.rest().trim_start_matches(['"', '\'', ' ']).starts_with(['=', ':', '>']);
        }
        if !is_filler(word) {
            return false;
        }
    }
    false
}

/// Reads to the end of the reply. [`Fault::Narrated`] stands for a word that has no place.
fn arguments(mut cursor: Cursor<'_>, tool: &AnyTool) -> Result<Node, Fault> {
    let mut fields = Fields::new();
    let mut object = None;
    while let Some(next) = skip_punctuation(&mut cursor) {
        if next == '{' {
            if object.is_some() || !fields.is_empty() {
                return Err(Fault::SeveralValues);
            }
            object = Some(cursor.value()?);
            continue;
        }
        let word = next_word(&mut cursor).ok_or(Fault::Misshapen)?;
        let is_closing_name = word == tool.name() && cursor.rest().starts_with('>');
        let is_known = is_parameter(word, tool);
        if !is_known && (is_filler(word) || is_closing_name) {
            continue;
        }
        let is_attribute = cursor.rest().starts_with('=');
        if object.is_some() || !(is_known || is_attribute) {
            return Err(Fault::Narrated);
        }
        insert_field(&mut fields, word.into(), value(word, &mut cursor)?)?;
    }
    Ok(object.unwrap_or(Node::Object(fields)))
}

/// Reads what follows a parameter's name: `="text"`, `: 5` or `>text</name>`.
fn value(name: &str, cursor: &mut Cursor<'_>) -> Result<Node, Fault> {
    if cursor.eat(">") {
        return plain(cursor.take_until(&format!("</{name}>"))?);
    }
    cursor.take_while(|c| matches!(c, '"' | '\'' | ' '));
    if !cursor.eat("=") && !cursor.eat(":") {
        return Err(Fault::Narrated);
    }
    cursor.skip_space();
    for quote in ["\"", "'"] {
        if cursor.eat(quote) {
            let text = cursor.take_until(quote)?;
            // Nothing says whether this format has escapes.
            return if text.contains('\\') { Err(Fault::Misshapen) } else { plain(text) };
        }
    }
    if cursor.rest().starts_with(['[', '{']) {
        return cursor.value();
    }
    let word = cursor.take_while(|c| !c.is_whitespace() && !",;)]}>".contains(c));
    plain(if cursor.rest().starts_with('>') { word.trim_end_matches('/') } else { word })
}

/// An entity could stand for itself or for its character.
fn plain(text: &str) -> Result<Node, Fault> {
    if ["&amp;", "&lt;", "&gt;", "&quot;", "&apos;", "&#"]
        .iter()
        .any(|entity| text.contains(entity))
    {
        return Err(Fault::Misshapen);
    }
    Ok(Node::String(text.into()))
}

/// Whether its last character closes what was opened, so that no argument can be missing.
fn is_closed(text: &str) -> bool {
    let Some(inside) = text.strip_prefix('<') else {
        return text.ends_with(if text.starts_with('[') { &[']'][..] } else { &['}', ')'] });
    };
    let root = inside.split(|c| !is_name_char(c)).next().unwrap_or_default();
    let is_one_tag = text.ends_with("/>") && !inside.contains("><") && !inside.contains(">\n");
    is_one_tag || text.ends_with(&format!("</{root}>"))
}
