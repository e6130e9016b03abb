use bytes::Bytes;
use handloop::{
    Content, Effort, Media, Message, Request, Role, Status, ToolCall, ToolChoice, Value, json,
};

use crate::{
    dialect::{Attachment, parameters, version},
    json::{Writer, filled, open_body},
    protocol::Target,
    transcript::{self, answered, wire_id},
};

/// Stands in for the signature of a call that another model made: the base64 of
/// `skip_thought_signature_validator`.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let is_3_or_later = version(&target.model, "gemini").is_none_or(|(major, _)| major >= 3);
    let mut head = open_body(settings(request, is_3_or_later), &target.extra_fields);
    let declarations = Some(request.tools()).filter(|tools| !tools.is_empty());
    head.tools(declarations.as_slice(), &target.extra_fields, |out, tools| {
        out.open(r#"{"functionDeclarations":["#);
        for tool in *tools {
            out.open("{").field("name", tool.name()).field("description", tool.description());
            // Unlike `parameters`, this field takes JSON Schema itself.
            out.key("parametersJsonSchema").raw(&parameters(tool)).raw("}");
        }
        out.raw("]}");
    });
    head.key("contents").raw("[");
    let messages = request.messages();
    let encoded = transcript::encoded(target, request, 0, |out, at| match messages[at].role() {
        Role::Tool => results(out, messages, at, is_3_or_later),
        role => {
            // A turn with calls must follow a user's, which a hook's messages may lack.
            if role == Role::Assistant && at == 0 {
                out.open(r#"{"role":"user","parts":[{"text":"Go on."}]}"#);
            }
            message(out, target, &messages[at], is_3_or_later);
        }
    });
    transcript::body(head, encoded)
}

fn settings(request: Request<'_>, is_3_or_later: bool) -> Value {
    let settings = request.settings();
    let thinking = settings.effort.map(|effort| {
        let (level, budget) = match effort {
            Effort::None => ("LOW", 0),
            Effort::Low => ("LOW", 2048),
            Effort::High => ("HIGH", 24_576),
            _ => ("MEDIUM", 8192),
        };
        let (level, budget) = (is_3_or_later.then_some(level), (!is_3_or_later).then_some(budget));
        filled(json!({"includeThoughts": effort != Effort::None, "thinkingLevel": level, "thinkingBudget": budget}))
    });
    let calling = match request.tool_choice() {
        _ if request.tools().is_empty() => None,
        ToolChoice::None => Some(json!({"mode": "NONE"})),
        ToolChoice::Required => Some(json!({"mode": "ANY"})),
        ToolChoice::Tool(name) => Some(json!({"mode": "ANY", "allowedFunctionNames": [name]})),
        _ => None,
    };
    let instructions = Some(request.instructions()).filter(|it| !it.trim().is_empty());
    json!({
        "systemInstruction": instructions.map(|text| json!({"parts": [{"text": text}]})),
        "toolConfig": calling.map(|it| json!({"functionCallingConfig": it})),
        "generationConfig": filled(json!({
            "temperature": settings.temperature,
            "topP": settings.top_p,
            "seed": settings.seed.map(|seed| seed % (1 << 31)),
            "maxOutputTokens": settings.max_output_tokens,
            "thinkingConfig": thinking,
            "responseMimeType": settings.output_schema.as_ref().map(|_| "application/json"),
            "responseJsonSchema": settings.output_schema,
        })),
    })
}

fn message(out: &mut Writer, target: &Target, message: &Message, needs_signature: bool) {
    let start = out.bytes.len();
    let role = if message.role() == Role::Assistant { "model" } else { "user" };
    out.open("{").field("role", role).key("parts").raw("[");
    let mut is_first_call = true;
    for part in message.parts() {
        match (part.content(), part.extras(&target.origin)) {
            (Content::Text(text), None) if text.is_empty() => {}
            (Content::Text(text), extras) | (Content::Reasoning(text), extras @ Some(_)) => {
                out.open("{").field("text", text).members(extras.unwrap_or_default()).raw("}");
            }
            (Content::Opaque, Some(part)) => _ = out.open(part),
            (Content::Media(file), _) => media(out, file),
            (Content::ToolCall(call), extras) => {
                out.open(r#"{"functionCall":{"#).field("id", id(call)).field("name", call.name());
                out.key("args").raw(call.arguments()).raw("}").members(extras.unwrap_or_default());
                if std::mem::take(&mut is_first_call) && extras.is_none() && needs_signature {
                    out.field("thoughtSignature", NO_SIGNATURE);
                }
                out.raw("}");
            }
            _ => {}
        }
    }
    if out.bytes.ends_with(b"[") { out.bytes.truncate(start) } else { _ = out.raw("]}") }
}

/// Older models take no files inside a result, and no model takes other kinds there.
fn results(out: &mut Writer, messages: &[Message], at: usize, takes_files: bool) {
    let fits =
        |file: &&Media| takes_files && !matches!(Attachment::of(file), Attachment::Unsupported(_));
    out.open(r#"{"role":"user","parts":["#);
    for (call, result) in answered(messages, at) {
        out.open(r#"{"functionResponse":{"#)
            .field("id", id(call))
            .field("name", call.name())
            .key("response");
        out.raw("{")
            .field(if result.status() == Status::Ok { "output" } else { "error" }, result.text())
            .raw("}");
        if result.media().iter().any(|it| fits(&it)) {
            out.key("parts").raw("[");
            result.media().iter().filter(fits).for_each(|it| media(out, it));
            out.raw("]");
        }
        out.raw("}}");
    }
    out.raw("]}");
    let mut others =
        messages[at].results().flat_map(|it| it.media()).filter(|it| !fits(it)).peekable();
    if others.peek().is_some() {
        out.open(r#"{"role":"user","parts":[{"text":"The tools attached:"}"#);
        others.for_each(|it| media(out, it));
        out.raw("]}");
    }
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |_| true)
}

fn media(out: &mut Writer, media: &Media) {
    let plays = ["audio/", "video/"].iter().any(|kind| media.media_type().starts_with(kind));
    match Attachment::of(media) {
        Attachment::Unsupported(note) if !plays => out.open("{").field("text", &note).raw("}"),
        _ => out
            .open(r#"{"inlineData":{"#)
            .field("mimeType", media.media_type())
            .field("data", media.base64())
            .raw("}}"),
    };
}
