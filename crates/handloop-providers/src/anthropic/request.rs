use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use handloop::{Content, Media, Message, Part, Request, Role, Status, ToolCall, Value};
use serde_json::Map;

use super::{BOUND_TO, settings};
use crate::{
    dialect::{Attachment, parameters},
    json::{Writer, open_body},
    protocol::Target,
    transcript::{self, answered, wire_id},
};

/// The fingerprint of all that precedes each message, and then of the whole request.
#[derive(Default)]
struct Fingerprints(Mutex<Vec<u64>>);

/// FNV-1a. Fingerprints are stored, so this must never change.
fn fingerprint(before: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(before, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}

pub(super) fn encode(target: &Target, request: Request<'_>) -> (Vec<Bytes>, u64) {
    let preamble = preamble(target, request);
    let start = fingerprint(
        fingerprint(0xcbf2_9ce4_8422_2325, target.model.as_bytes()),
        preamble.as_bytes(),
    );
    let scratch = request.scratch::<Fingerprints>();
    let mut before = scratch.0.lock().unwrap_or_else(PoisonError::into_inner);
    if before.first() != Some(&start) {
        *before = vec![start];
    }
    let messages = request.messages();
    let encoded = transcript::encoded(target, request, start, |out, at| {
        message(out, target, messages, at, before[at]);
        let after = fingerprint(before[at], &out.bytes);
        before.truncate(at + 1);
        before.push(after);
    });

    let opening = opening_of_turn(messages);
    let thinks = |at: usize| {
        messages[at].parts().iter().any(|part| bound(target, part, before[at]).is_some())
    };
    let fields = settings::fields(target, request, opening.is_none_or(thinks));
    let mut head = open_body(fields, &target.extra_fields);
    head.members(&preamble).key("messages").raw("[");
    (transcript::body(head, encoded), before[messages.len()])
}

/// Where the reply is that began the turn under way. A turn goes on for as long as each reply has calls.
fn opening_of_turn(messages: &[Message]) -> Option<usize> {
    let replies = messages.iter().enumerate().rev().filter(|(_, it)| it.role() == Role::Assistant);
    replies.take_while(|(_, reply)| reply.calls().next().is_some()).last().map(|(at, _)| at)
}

/// The tools and instructions, as an object. Its cache mark serves every run of the same agent.
fn preamble(target: &Target, request: Request<'_>) -> String {
    let mut out = Writer::default();
    out.raw("{").tools(request.tools(), &target.extra_fields, |out, tool| {
        out.open("{").field("name", tool.name()).field("description", tool.description());
        out.key("input_schema").raw(&parameters(tool)).raw("}");
    });
    if !request.instructions().trim().is_empty() {
        out.key("system").raw(r#"[{"type":"text""#).field("text", request.instructions());
        if !target.extra_fields.contains_key("cache_control") {
            out.open(r#""cache_control":{"type":"ephemeral"}"#);
        }
        out.raw("}]");
    }
    out.raw("}");
    out.into_string()
}

fn message(out: &mut Writer, target: &Target, messages: &[Message], at: usize, before: u64) {
    let is_assistant = messages[at].role() == Role::Assistant;
    out.open("{")
        .field("role", if is_assistant { "assistant" } else { "user" })
        .key("content")
        .raw("[");
    for (call, result) in answered(messages, at) {
        out.open(r#"{"type":"tool_result""#).field("tool_use_id", id(call));
        if result.status() != Status::Ok {
            out.open(r#""is_error":true"#);
        }
        out.key("content").raw("[");
        text(out, result.text(), "");
        result.media().iter().for_each(|it| media(out, it));
        out.raw("]}");
    }
    let mut says_something = messages[at].role() == Role::Tool;
    for part in messages[at].parts() {
        let (extras, start) = (part.extras(&target.origin).unwrap_or_default(), out.bytes.len());
        match (part.content(), bound(target, part, before)) {
            (Content::Reasoning(thought), Some(block)) => {
                out.open("{").members(&block).field("thinking", thought).raw("}");
                continue;
            }
            (Content::Opaque, Some(block)) => {
                out.open(&block);
                continue;
            }
            (Content::Opaque, None) if !extras.is_empty() && !is_thinking(extras) => {
                _ = out.open(extras)
            }
            (Content::Text(words), _) => text(out, words, extras),
            (Content::Media(file), _) if !is_assistant => media(out, file),
            (Content::ToolCall(call), _) => {
                out.open(r#"{"type":"tool_use""#).field("id", id(call)).field("name", call.name());
                out.key("input").raw(call.arguments()).members(extras).raw("}");
            }
            _ => {}
        }
        says_something |= out.bytes.len() > start;
    }
    out.raw("]}");
    if !says_something {
        out.bytes.clear();
    }
}

fn is_thinking(extras: &str) -> bool {
    serde_json::from_str::<Value>(extras).is_ok_and(|block| block.get(BOUND_TO).is_some())
}

/// The part's thinking block, if it has one and that was made after exactly these bytes.
fn bound(target: &Target, part: &Part, before: u64) -> Option<String> {
    let mut block: Map<String, Value> = serde_json::from_str(part.extras(&target.origin)?).ok()?;
    // A budget of the host's own cannot be left out of a turn, and its models bind nothing.
    let must_stay = target.extra_fields.get("thinking").is_some_and(|it| it["type"] == "enabled")
        && settings::is_older(target);
    (block.remove(BOUND_TO)? == format!("{before:016x}") || must_stay)
        .then(|| Value::from(block).to_string())
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |id| {
        id.len() <= 64 && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
    })
}

/// A blank block would be refused.
fn text(out: &mut Writer, text: &str, extras: &str) {
    if !text.trim().is_empty() {
        out.open(r#"{"type":"text""#).field("text", text).members(extras).raw("}");
    }
}

fn media(out: &mut Writer, media: &Media) {
    let kind = match Attachment::of(media) {
        Attachment::Image => "image",
        Attachment::Pdf => "document",
        Attachment::Unsupported(note) => return text(out, &note, ""),
    };
    out.open("{").field("type", kind).key("source").raw(r#"{"type":"base64""#);
    out.field("media_type", media.media_type()).field("data", media.base64()).raw("}}");
}
