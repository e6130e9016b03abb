//! Tells a call that a model narrates, as if it were making it, from one that it only quotes.
//!
//! The markup is the same in both, so the words around it decide. Where they say nothing either
//! way, it is a quotation: running that would be the worse mistake.

use super::{
    calls,
    literal::{Calls, Marker, Written, begins_call, literal_calls},
};
use crate::{
    parse::{coerce::coerce, cursor::Cursor, node::Fault},
    support::iter::only,
    tool::{Effect, Toolbox},
};

/// How much of the text before and after a call is read for these phrases.
const CONTEXT_BYTES: usize = 240;

const INTENTS: &[&str] = &[
    "i will",
    "i'll",
    "i am going",
    "i'm going",
    "i need",
    "i should",
    "i must",
    "let me",
    "let's",
    "let us",
    "we will",
    "we'll",
    "we need",
];
/// An intent to do one of these is not an intent to call.
const TELLING: &[&str] =
    &["show", "explain", "illustrate", "describe", "demonstrate", "give", "not"];
const QUOTING: &[&str] = &[
    "example",
    "for instance",
    "e.g.",
    "for reference",
    "like this",
    "like so",
    "looks like",
    "look like",
    "would ",
    "you can",
    "you could",
    "you may",
    "syntax",
    "format",
    "the form",
    "usage",
    "sample",
    "template",
];
const RESULTS: &[&str] = &[
    "result",
    "output",
    "response",
    "observation",
    "returned",
    "found",
    "based on",
    "shows that",
    "file contains",
    "according to",
    "the answer is",
];
/// A call that changes something has no result to speak of, so the model says that it is done.
const DEEDS: &[&str] =
    &["has been", "have been", "successful", "i have ", "i've ", "is done", "is now "];
const FORECASTS: &[&str] = &["will ", "would ", "should ", "once ", "wait", "when "];

/// Reads a call at the cursor, which stands at a code fence, a code span or a brace. `quoted` is
/// the length of that code. `None` means that the text stays as it is.
pub(super) fn read(
    before: &str,
    cursor: &mut Cursor<'_>,
    quoted: Option<usize>,
    tools: &Toolbox,
) -> Option<Calls> {
    let lead_in = lead_in(before);
    let (calls, after) = match quoted {
        Some(bytes) => {
            let (code, after) = cursor.rest().split_at(bytes);
            let mut inside = Cursor::new(code);
            if inside.open_fence().is_none() {
                inside = Cursor::new(code.trim_matches('`'));
            }
            inside.skip_space();
            let calls = call(&mut inside, &lead_in, tools)?;
            // Code that goes on after a call is a program, or the result has been made up already.
            let rest = inside.rest().trim_matches(|c: char| c.is_whitespace() || c == '`');
            if calls.is_ok() && !rest.is_empty() && !rest.starts_with('<') && !claims_result(rest) {
                return None;
            }
            (calls, after)
        }
        None => {
            let mut ahead = *cursor;
            (call(&mut ahead, &lead_in, tools)?, ahead.rest())
        }
    };

    let is_read = |call: &Written| {
        tools.resolve(&call.name).is_some_and(|tool| tool.options().effect() == Effect::Read)
    };
    let is_harmless = calls.as_ref().is_ok_and(|calls| calls.iter().all(is_read));
    let is_quoted = QUOTING.iter().any(|phrase| lead_in.contains(phrase));
    // A quotation has marks around it, or words that lead up to it.
    let stands_alone = quoted.is_none() && before.ends_with("\n\n") && lead_in.ends_with('.');
    let seems_made = claims_result(after) || stands_alone;
    let is_intended = states_intent(&lead_in);
    // Words that quote outweigh one sign that the call is meant, but not both.
    let is_meant = if is_quoted { is_intended && seems_made } else { is_intended || seems_made };
    if !is_meant {
        return None;
    }
    let has_one_reading = !is_quoted && (is_intended || is_harmless || lead_in.is_empty());
    let calls = if has_one_reading { calls } else { Err(Fault::Narrated) };
    *cursor = Cursor::new(after);
    Some(calls)
}

/// Whether a text begins by reporting what a call returned or did.
pub(super) fn claims_result(text: &str) -> bool {
    let start = text[..text.floor_char_boundary(CONTEXT_BYTES)].trim_start();
    let sentence = start.split(['\n', ':']).next().unwrap_or_default();
    let sentence = sentence.split(". ").next().unwrap_or_default().to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| sentence.contains(phrase));
    (has(RESULTS) || has(DEEDS)) && !has(FORECASTS)
}

/// The end of the last paragraph, in lower case.
fn lead_in(before: &str) -> String {
    let end = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..];
    let paragraph = end.trim_end().rsplit("\n\n").next().unwrap_or_default();
    paragraph.to_lowercase().replace('’', "'")
}

fn states_intent(lead_in: &str) -> bool {
    INTENTS.iter().any(|intent| {
        let Some((_, deed)) = lead_in.rsplit_once(intent) else { return false };
        !deed.split_whitespace().take(3).any(|word| TELLING.contains(&word))
    })
}

/// Reads a call to a tool that the loop has, or what begins as one.
fn call(cursor: &mut Cursor<'_>, lead_in: &str, tools: &Toolbox) -> Option<Calls> {
    let start = cursor.rest();
    let opening = &start[..start.floor_char_boundary(CONTEXT_BYTES)];
    let calls = if let Some(tag) = cursor.tag().filter(|tag| tag.opens_call()) {
        calls::marked(&tag, cursor, tools)?
    } else if begins_call(opening, tools) {
        literal_calls(cursor, Marker::Absent)?
    } else if opening.starts_with('{') {
        return bare_arguments(cursor, lead_in, tools).map(|call| Ok(vec![call]));
    } else {
        // In Python's syntax it could as well be a line of a program, so it never runs.
        let calls = literal_calls(cursor, Marker::Absent)?;
        let name = opening.split('(').next().unwrap_or_default();
        let is_fence = |c: char| c.is_whitespace() || c == '`';
        let is_alone = match calls {
            Ok(_) => cursor.rest().trim_matches(is_fence).is_empty(),
            Err(_) => !start.trim_end_matches(is_fence).contains(")\n"),
        };
        if tools.get(name).is_none() || !is_alone {
            return None;
        }
        return Some(Err(Fault::Narrated));
    };
    match calls {
        Ok(calls) if !calls.iter().any(|call| tools.resolve(&call.name).is_some()) => None,
        // A tool's definition begins as a call does.
        Err(Fault::Misshapen) if opening.contains("\"description\"") => None,
        calls => Some(calls),
    }
}

/// Reads an object that fits the one tool that the lead-in names.
fn bare_arguments(cursor: &mut Cursor<'_>, lead_in: &str, tools: &Toolbox) -> Option<Written> {
    let words = || lead_in.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let name =
        only(tools.names().filter(|name| words().any(|word| word.eq_ignore_ascii_case(name))))?;
    let tool = tools.get(name)?;
    let arguments = cursor.value().ok()?;
    if !tool.accepts(&coerce(arguments.clone(), tool.definition())) {
        return None;
    }
    Some(Written { name: name.into(), arguments })
}
