//! Writes a request.

use std::borrow::Cow;

use bytes::Bytes;
use handloop::{Content, Effort, Media, Message, Request, Role, Status, ToolCall, ToolChoice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    body::{Listed, filled, tool_list, with_extra_fields},
    catalog::{Note, Thinking},
    dialect::{Attachment, spelled_out},
    heads, hosted,
    json::{self, Members, Raw, members, raw},
    target::{Quirk, Target},
    transcript::{self, answered, wire_id},
};

/// Stands in for the signature of a call that another model made: the base64 of
/// `skip_thought_signature_validator`.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Generation {
    /// It takes a budget for thinking, and no files inside a result.
    Before3,
    /// It takes a level of thinking, and needs a signature on the first call of each reply.
    #[default]
    Since3,
}

impl Generation {
    pub(super) fn of(target: &Target) -> Self {
        match target.facts.thinking {
            Some(Thinking::Never | Thinking::Budget) => Self::Before3,
            _ => Self::Since3,
        }
    }
}

#[derive(Serialize)]
struct Head<'a> {
    #[serde(flatten)]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Listed<'a, Functions<'a>>>,
    contents: [(); 0],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Functions<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    /// Unlike `parameters`, this field takes JSON Schema itself.
    parameters_json_schema: Raw<'a>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    parts: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Block<'a> {
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FileData {
        mime_type: &'a str,
        file_uri: &'a str,
    },
    FunctionResponse {
        id: &'a str,
        name: &'a str,
        response: Returned<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Block<'a>>,
    },
    #[serde(untagged)]
    Text {
        text: Cow<'a, str>,
        #[serde(flatten)]
        extras: Members<'a>,
    },
    #[serde(untagged)]
    Call {
        function_call: Invocation<'a>,
        #[serde(flatten)]
        extras: Members<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'static str>,
    },
    #[serde(untagged)]
    Opaque(Raw<'a>),
}

#[derive(Serialize)]
struct Invocation<'a> {
    id: &'a str,
    name: &'a str,
    args: Raw<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Returned<'a> {
    Output(&'a str),
    Error(&'a str),
}

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let generation = Generation::of(target);
    let messages = request.messages();
    let encoded = transcript::encoded(target, request, 0, |at| {
        if messages[at].role() == Role::Tool {
            return results(messages, at, generation);
        }
        let mut turns = Vec::new();
        // A turn with calls must follow a user's, which a hook's messages may lack.
        if at == 0 && messages[at].role() == Role::Assistant {
            turns.push(Turn { role: "user", parts: vec![plain_text("Go on.")] });
        }
        turns.extend(turn(target, &messages[at], generation));
        turns
    });
    transcript::body(
        target.heads.get(request, 0, |request| head(target, request, generation)),
        encoded,
    )
}

fn head(target: &Target, request: Request<'_>, generation: Generation) -> Bytes {
    let declarations = request.tools().iter().map(|tool| Declaration {
        name: tool.name(),
        description: tool.description(),
        parameters_json_schema: spelled_out(tool),
    });
    let functions = Functions { function_declarations: declarations.collect() };
    heads::encode(&Head {
        settings: with_extra_fields(settings(target, request, generation), target),
        tools: tool_list(
            target,
            (!request.tools().is_empty()).then_some(functions),
            hosted::allowed(request).iter().map(super::hosted::listed),
        ),
        contents: [],
    })
}

fn settings(target: &Target, request: Request<'_>, generation: Generation) -> Value {
    let settings = request.settings();
    // Thoughts are refused where a model does not think, or where the host may have stopped it.
    let has_own = target
        .extra_fields
        .get("generationConfig")
        .is_some_and(|own| own.get("thinkingConfig").is_some());
    let thinks = target.facts.thinking == Some(Thinking::Unasked) && !has_own;
    let thinking_config = match settings.effort {
        Some(effort) => Some(thinking(effort, generation)),
        None => thinks.then(|| json!({"includeThoughts": true})),
    };
    let mut fields = json!({
        "generationConfig": filled(json!({
            "temperature": settings.temperature,
            "topP": settings.top_p,
            "seed": settings.seed.map(|seed| seed % (1 << 31)),
            "maxOutputTokens": settings.max_output_tokens,
            "thinkingConfig": thinking_config,
            "responseMimeType": settings.output_schema.is_some().then_some("application/json"),
            "responseJsonSchema": settings.output_schema,
        })),
    });
    if !request.instructions().trim().is_empty() {
        fields["systemInstruction"] = json!({"parts": [{"text": request.instructions()}]});
    }
    // It refuses any of this without a function.
    if request.tools().is_empty() {
        return fields;
    }
    let calling = match request.tool_choice() {
        ToolChoice::None => json!({"mode": "NONE"}),
        ToolChoice::Required => json!({"mode": "ANY"}),
        ToolChoice::Tool(name) => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
        _ if target.facts.has(Note::Strict) => json!({"mode": "VALIDATED"}),
        _ => Value::Null,
    };
    let has_both = !hosted::allowed(request).is_empty() && !target.has(Quirk::VertexGemini);
    fields["toolConfig"] = filled(
        json!({"functionCallingConfig": calling, "includeServerSideToolInvocations": has_both.then_some(true)}),
    );
    fields
}

fn thinking(effort: Effort, generation: Generation) -> Value {
    let (level, budget) = match effort {
        Effort::None => ("LOW", 0),
        Effort::Minimal => ("MINIMAL", 512),
        Effort::Low => ("LOW", 2048),
        Effort::High => ("HIGH", 24_576),
        Effort::XHigh | Effort::Max => ("XHIGH", 24_576),
        _ => ("MEDIUM", 8192),
    };
    let mut config = json!({"includeThoughts": effort != Effort::None});
    match generation {
        Generation::Before3 => config["thinkingBudget"] = budget.into(),
        Generation::Since3 => config["thinkingLevel"] = level.into(),
    }
    config
}

/// `None` if the message has nothing to send.
fn turn<'a>(target: &Target, message: &'a Message, generation: Generation) -> Option<Turn<'a>> {
    let mut parts = Vec::new();
    let mut needs_signature = generation == Generation::Since3;
    for part in message.parts() {
        let extras = part.extras(&target.origin);
        match (part.content(), extras) {
            (Content::Text(text), None) if text.is_empty() => {}
            (Content::Text(text), _) | (Content::Reasoning(text), Some(_)) => {
                parts.push(Block::Text { text: text.into(), extras: members(extras) });
            }
            // A part that has only a signature comes, and is refused if it goes back.
            (Content::Opaque, Some(_))
                if members(extras).keys().all(|key| key.starts_with("thought")) => {}
            (Content::Opaque, Some(whole)) => parts.push(Block::Opaque(raw(whole))),
            (Content::Media(file), _) => parts.push(media(file)),
            (Content::ToolCall(call), _) => {
                let args = raw(json::arguments(call));
                parts.push(Block::Call {
                    function_call: Invocation { id: id(call), name: call.name(), args },
                    extras: members(extras),
                    thought_signature: (needs_signature && extras.is_none())
                        .then_some(NO_SIGNATURE),
                });
                needs_signature = false;
            }
            _ => {}
        }
    }
    if parts.is_empty() {
        return None;
    }
    Some(Turn { role: if message.role() == Role::Assistant { "model" } else { "user" }, parts })
}

/// A file that cannot be inside its result follows in a turn of its own.
fn results(messages: &[Message], at: usize, generation: Generation) -> Vec<Turn<'_>> {
    let (mut responses, mut attachments) = (Vec::new(), Vec::new());
    for (call, result) in answered(messages, at) {
        let mut parts = Vec::new();
        for file in result.media() {
            let is_supported = !matches!(Attachment::of(file), Attachment::Unsupported(_));
            if is_supported && file.url().is_none() && generation == Generation::Since3 {
                parts.push(media(file));
            } else {
                attachments.push(media(file));
            }
        }
        let response = match result.status() {
            Status::Ok => Returned::Output(result.text()),
            _ => Returned::Error(result.text()),
        };
        responses.push(Block::FunctionResponse {
            id: id(call),
            name: call.name(),
            response,
            parts,
        });
    }
    let mut turns = vec![Turn { role: "user", parts: responses }];
    if !attachments.is_empty() {
        attachments.insert(0, plain_text("The tools attached:"));
        turns.push(Turn { role: "user", parts: attachments });
    }
    turns
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |_| true)
}

fn plain_text<'a>(text: impl Into<Cow<'a, str>>) -> Block<'a> {
    Block::Text { text: text.into(), extras: Members::new() }
}

fn media(media: &Media) -> Block<'_> {
    let plays = ["audio/", "video/"].iter().any(|kind| media.media_type().starts_with(kind));
    match Attachment::of(media) {
        Attachment::Unsupported(note) if !plays => plain_text(note),
        _ if let Some(file_uri) = media.url() => {
            Block::FileData { mime_type: media.media_type(), file_uri }
        }
        _ => Block::InlineData { mime_type: media.media_type(), data: media.base64() },
    }
}
