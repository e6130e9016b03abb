//! Writes a request. The order of these types' fields is part of each stored fingerprint.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use bytes::Bytes;
use handloop::{
    Content, Media, Message, Part, Request, Role, Status, ToolCall, ToolDefinition, ToolResult,
    Value,
};
use serde::Serialize;
use serde_json::{Map, value::RawValue};

use super::{
    binding::{BOUND_TO, Fingerprint},
    hosted, settings,
};
use crate::{
    body::{Listed, tool_list, with_extra_fields},
    dialect::{Attachment, for_claude},
    found::{Found, can_defer},
    heads,
    json::{self, Members, Raw},
    strict::{Strict, Subset},
    target::{Quirk, Target},
    transcript::{self, answered, wire_id},
};

/// With this many blocks after the last request's mark, a server that counts each one no longer finds that.
const LOOK_BACK: usize = 18;

/// The tools and instructions. Its cache mark serves every run of the same agent.
#[derive(Serialize)]
struct Preamble<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Listed<'a, Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Raw<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defer_loading: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(flatten)]
        extras: Members<'a>,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<&'a str>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Raw<'a>,
        #[serde(flatten)]
        extras: Members<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        content: Vec<Block<'a>>,
    },
    ToolReference {
        tool_name: &'a str,
    },
    /// Its type is among the fields that it came with. A redacted one has no text.
    #[serde(untagged)]
    Thinking {
        #[serde(flatten)]
        fields: Map<String, Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<&'a str>,
    },
    #[serde(untagged)]
    Opaque(Raw<'a>),
}

impl Block<'_> {
    fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking { .. })
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

/// What a run's last request was bound to.
#[derive(Default)]
struct Fingerprints {
    model: String,
    preamble: Bytes,
    /// The fingerprint of all that precedes each message, and then of the whole request.
    before: Vec<Fingerprint>,
}

impl Fingerprints {
    /// Those that still hold for a request to this model, after this preamble.
    fn after(&mut self, model: &str, preamble: &Bytes) -> &mut Vec<Fingerprint> {
        if self.model != model || self.preamble != preamble {
            let start = Fingerprint::default().then(model).then(preamble);
            *self = Self { model: model.into(), preamble: preamble.clone(), before: vec![start] };
        }
        &mut self.before
    }
}

pub(super) fn encode(target: &Target, request: Request<'_>) -> (Vec<Bytes>, Fingerprint) {
    let (found, unpaired) = (Found::in_request(target, request), hosted::unpaired(target, request));
    let found_key = found.key();
    let preamble =
        target.heads.get(request, found_key, |request| preamble(target, request, &found));
    let scratch = request.scratch::<Mutex<Fingerprints>>();
    let mut fingerprints = scratch.lock().unwrap_or_else(PoisonError::into_inner);
    let before = fingerprints.after(&target.model, &preamble);
    let messages = request.messages();
    let key = (before[0].0, found_key, &unpaired);
    let mut encoded = transcript::encoded(target, request, key, |at| {
        let turn = turn(target, messages, at, before[at], &found, &unpaired)
            .map(|turn| json::encode(&turn));
        let after = before[at].then(&*fingerprinted(turn.as_deref(), &messages[at]));
        before.truncate(at + 1);
        before.push(after);
        turn
    });

    for at in cache_marks(target, messages) {
        // The last block, its list and its message end there.
        transcript::replace_end_of(
            at,
            request,
            &mut encoded,
            "}]}",
            r#","cache_control":{"type":"ephemeral"}}]}"#,
        );
    }

    let began_with_thinking = |at: usize| {
        messages[at].parts().iter().any(|part| bound(target, part, before[at]).is_some())
    };
    let can_think = opening_of_turn(messages).is_none_or(began_with_thinking);
    let settings = with_extra_fields(settings::fields(target, request, can_think), target);
    (transcript::body(head(&settings, &preamble), encoded), before[messages.len()])
}

/// Joins the two into one object. The settings depend on the messages, so requests share only the preamble.
fn head(settings: &Map<String, Value>, preamble: &Bytes) -> Bytes {
    let mut head = vec![b'{'];
    for object in [&heads::encode(settings), preamble] {
        if let [b'{', members @ .., b'}'] = &object[..]
            && !members.is_empty()
        {
            head.extend_from_slice(members);
            head.push(b',');
        }
    }
    head.extend_from_slice(br#""messages":[]}"#);
    head.into()
}

/// The messages that need a cache mark of their own, the last first.
fn cache_marks(target: &Target, messages: &[Message]) -> Vec<usize> {
    let is_reply = |message: &Message| message.role() == Role::Assistant;
    if messages.last().is_none_or(is_reply) || target.extra_fields.contains_key("cache_control") {
        return Vec::new();
    }
    let mut marks = Vec::from_iter(target.has(Quirk::InvokeModel).then_some(messages.len() - 1));
    if target.has(Quirk::ShortLookBack)
        && let Some(reply @ 1..) = messages.iter().rposition(is_reply)
        && !is_reply(&messages[reply - 1])
        && messages[reply..].iter().map(|message| message.parts().len()).sum::<usize>() >= LOOK_BACK
    {
        marks.push(reply - 1);
    }
    marks
}

/// Where the reply is that began the turn under way. A turn goes on for as long as each reply has calls.
fn opening_of_turn(messages: &[Message]) -> Option<usize> {
    let mut opening = None;
    for (at, message) in messages.iter().enumerate().rev() {
        if message.role() == Role::Assistant {
            if message.calls().next().is_none() {
                break;
            }
            opening = Some(at);
        }
    }
    opening
}

fn preamble<'a>(target: &'a Target, request: Request<'a>, found: &Found<'a>) -> Bytes {
    let strict = Strict::of(target, request, Subset::Claude);
    let listed = |tool: &'a ToolDefinition, defer_loading| Tool {
        name: tool.name(),
        description: tool.description(),
        input_schema: strict.get(tool).unwrap_or_else(|| for_claude(tool)),
        defer_loading,
        strict: strict.get(tool).is_some(),
    };
    let shown = request.tools().iter().filter(|tool| !found.has(tool));
    let mut tools: Vec<_> = shown.map(|tool| listed(tool, false)).collect();
    // All are listed from the start, so that this part stays the same when one is found.
    if can_defer(target, request) {
        let mut names: BTreeSet<_> = tools.iter().map(|tool| tool.name).collect();
        let in_results = request.tools().iter().filter(|tool| found.has(tool));
        for tool in request.deferred_tools().iter().chain(in_results) {
            if names.insert(tool.name()) {
                tools.push(listed(tool, true));
            }
        }
    }
    let mut cache_mark = Some(r#"{"cache_control":{"type":"ephemeral"}}"#);
    if target.extra_fields.contains_key("cache_control") {
        cache_mark = None;
    }
    let system = Vec::from_iter(text(request.instructions(), cache_mark));
    heads::encode(&Preamble {
        tools: tool_list(
            target,
            tools,
            request.hosted_tools().iter().map(|tool| hosted::listed(tool, request)),
        ),
        system,
    })
}

/// Stored fingerprints cover any whitespace around a call's arguments, which serde does not send.
fn fingerprinted<'a>(turn: Option<&'a RawValue>, message: &Message) -> Cow<'a, str> {
    let mut text = Cow::Borrowed(turn.map_or("", RawValue::get));
    for call in message.calls() {
        let (written, sent) = (call.arguments(), call.arguments().trim());
        if written != sent {
            let (id, name) = (json::encode(&id(call)), json::encode(&call.name()));
            let start = format!(r#""id":{id},"name":{name},"input":"#);
            text = text.replacen(&format!("{start}{sent}"), &format!("{start}{written}"), 1).into();
        }
    }
    text
}

/// A message that ends in thinking is refused, so that is left out. `None` if nothing else is in it.
fn turn<'a>(
    target: &Target,
    messages: &'a [Message],
    at: usize,
    before: Fingerprint,
    found: &Found<'a>,
    unpaired: &BTreeSet<&str>,
) -> Option<Turn<'a>> {
    let message = &messages[at];
    let (mut content, mut afterwords) = (Vec::new(), Vec::new());
    for (call, result) in answered(messages, at) {
        let tools = found.at(result);
        if tools.is_empty() {
            content.push(tool_result(call, result));
            // The API refuses an error that holds more than text, so its files follow the results.
            if result.status() != Status::Ok {
                afterwords.extend(result.media().iter().map(media));
            }
        } else {
            // The API refuses text beside references, and before any other result.
            content.push(references(call, &tools));
            afterwords.extend(text(result.text(), None));
        }
    }
    content.append(&mut afterwords);
    let mut follows_gap = false;
    for part in message.parts() {
        let hosted_id =
            part.hosted_call().map(ToolCall::id).or(part.hosted_result().map(ToolResult::call_id));
        let is_paired = hosted_id.is_none_or(|id| !unpaired.contains(id));
        let Some(block) = block(target, part, message.role(), before).filter(|_| is_paired) else {
            follows_gap = true;
            continue;
        };
        // Two thinking blocks that were apart count as changed if they come together.
        if follows_gap && block.is_thinking() && content.last().is_some_and(Block::is_thinking) {
            content.extend(text(".", None));
        }
        follows_gap = false;
        content.push(block);
    }
    while content.pop_if(|last| last.is_thinking()).is_some() {}
    if content.is_empty() {
        return None;
    }
    let role = if message.role() == Role::Assistant { "assistant" } else { "user" };
    Some(Turn { role, content })
}

fn block<'a>(
    target: &Target,
    part: &'a Part,
    role: Role,
    before: Fingerprint,
) -> Option<Block<'a>> {
    let extras = part.extras(&target.origin);
    match part.content() {
        Content::Text(words) => text(words, extras),
        Content::Media(file) if role != Role::Assistant => Some(media(file)),
        Content::ToolCall(call) => Some(Block::ToolUse {
            id: id(call),
            name: call.name(),
            input: json::raw(json::arguments(call)),
            extras: json::members(extras),
        }),
        Content::Reasoning(thought) => {
            Some(Block::Thinking { fields: bound(target, part, before)?, thinking: Some(thought) })
        }
        Content::Opaque if json::members(extras).contains_key(BOUND_TO) => {
            Some(Block::Thinking { fields: bound(target, part, before)?, thinking: None })
        }
        Content::Opaque if json::members(extras).contains_key(hosted::CONTAINER) => None,
        Content::Opaque => Some(Block::Opaque(json::raw(extras?))),
        _ => None,
    }
}

fn tool_result<'a>(call: &'a ToolCall, result: &'a ToolResult) -> Block<'a> {
    let mut content = Vec::from_iter(text(result.text(), None));
    let is_error = result.status() != Status::Ok;
    if !is_error {
        content.extend(result.media().iter().map(media));
    }
    Block::ToolResult { tool_use_id: id(call), is_error, content }
}

fn references<'a>(call: &'a ToolCall, tools: &[&'a ToolDefinition]) -> Block<'a> {
    let content = tools.iter().map(|tool| Block::ToolReference { tool_name: tool.name() });
    Block::ToolResult { tool_use_id: id(call), is_error: false, content: content.collect() }
}

/// The part's thinking block, if it has one and that was made after exactly these bytes.
fn bound(target: &Target, part: &Part, before: Fingerprint) -> Option<Map<String, Value>> {
    let mut block: Map<String, Value> = serde_json::from_str(part.extras(&target.origin)?).ok()?;
    let bound_to = block.remove(BOUND_TO)?;
    // A budget of the host's own cannot be left out of a turn, and its models bind nothing.
    let has_own_budget =
        target.extra_fields.get("thinking").is_some_and(|thinking| thinking["type"] == "enabled");
    if bound_to == before.to_string() || (has_own_budget && settings::is_older(target)) {
        return Some(block);
    }
    None
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |id| {
        id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    })
}

/// A blank block would be refused.
fn text<'a>(text: &'a str, extras: Option<&'a str>) -> Option<Block<'a>> {
    if text.trim().is_empty() {
        return None;
    }
    Some(Block::Text { text: text.into(), extras: json::members(extras) })
}

fn media(media: &Media) -> Block<'_> {
    let source = match media.url() {
        Some(url) => Source::Url { url },
        None => Source::Base64 { media_type: media.media_type(), data: media.base64() },
    };
    match Attachment::of(media) {
        Attachment::Image => Block::Image { source },
        Attachment::Pdf => Block::Document { source, title: media.name() },
        Attachment::Unsupported(note) => Block::Text { text: note.into(), extras: Members::new() },
    }
}
