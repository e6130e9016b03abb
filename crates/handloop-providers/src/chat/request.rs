use bytes::Bytes;
use handloop::{Content, Media, Message, Request, Role, ToolCall, ToolChoice, Value, json};

use crate::{
    dialect::{Attachment, parameters},
    json::{Writer, open_body},
    openai::{data_url, effort, result_text},
    presets::Quirk,
    protocol::Target,
    transcript::{self, answered, wire_id},
};

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let mut head = open_body(settings(target, request), &target.extra_fields);
    head.tools(request.tools(), &target.extra_fields, |out, tool| {
        out.open(r#"{"type":"function","function":{"#).field("name", tool.name());
        out.field("description", tool.description())
            .key("parameters")
            .raw(&parameters(tool))
            .raw("}}");
    });
    head.key("messages").raw("[");
    if !request.instructions().trim().is_empty() {
        head.open(r#"{"role":"system""#).field("content", request.instructions()).raw("}");
    }
    let messages = request.messages();
    let encoded = transcript::encoded(target, request, 0, |out, at| match messages[at].role() {
        Role::Assistant => assistant(out, target, &messages[at]),
        Role::Tool => results(out, target, messages, at),
        _ => {
            if messages[..at].last().is_some_and(|before| before.role() == Role::Tool) {
                bridge(out, target);
            }
            user(out, &messages[at]);
        }
    });
    transcript::body(head, encoded)
}

fn settings(target: &Target, request: Request<'_>) -> Value {
    let settings = request.settings();
    let is_mistral = target.has(Quirk::Mistral);
    let mut fields = json!({
        "model": target.model,
        "stream": true,
        "stream_options": (!is_mistral).then(|| json!({"include_usage": true})),
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "response_format": settings.output_schema.as_ref().map(|schema| {
            json!({"type": "json_schema", "json_schema": crate::openai::output_format(schema)})
        }),
        "tool_choice": match request.tool_choice() {
            _ if request.tools().is_empty() => Value::Null,
            ToolChoice::None => "none".into(),
            _ if target.has(Quirk::DeepSeek) => Value::Null,
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(name) => json!({"type": "function", "function": {"name": name}}),
            _ => Value::Null,
        },
    });
    let limit =
        if target.has(Quirk::MaxCompletionTokens) { "max_completion_tokens" } else { "max_tokens" };
    fields[limit] = settings.max_output_tokens.into();
    fields[if is_mistral { "random_seed" } else { "seed" }] = settings.seed.into();
    let effort = settings.effort.map(effort);
    if target.has(Quirk::OpenRouter) {
        fields["reasoning"] = effort.map(|effort| json!({"effort": effort})).into();
        if target.model.starts_with("anthropic/") {
            fields["cache_control"] = json!({"type": "ephemeral"});
        }
    } else {
        fields["reasoning_effort"] = effort.into();
    }
    fields
}

fn user(out: &mut Writer, message: &Message) {
    out.open(r#"{"role":"user""#).key("content");
    if !message.parts().iter().any(|part| matches!(part.content(), Content::Media(_))) {
        out.string(&message.text()).raw("}");
        return;
    }
    out.raw("[");
    for part in message.parts() {
        match part.content() {
            Content::Text(text) => text_part(out, text),
            Content::Media(media) => media_part(out, media),
            _ => {}
        }
    }
    out.raw("]}");
}

fn assistant(out: &mut Writer, target: &Target, message: &Message) {
    let (text, has_calls) = (message.text(), message.calls().next().is_some());
    if text.is_empty() && !has_calls {
        return;
    }
    out.open(r#"{"role":"assistant""#);
    // Reasoning goes back in the field that it came in, which its extras name.
    let mut thought = None;
    for part in message.parts() {
        match (part.content(), part.extras(&target.origin)) {
            (Content::Reasoning(text), Some(field)) => {
                thought = Some((field.trim_matches('"'), text.as_str()))
            }
            (Content::Opaque, Some(fields)) => _ = out.members(fields),
            _ => {}
        }
    }
    let required = (has_calls && target.has(Quirk::DeepSeek)).then_some(("reasoning_content", ""));
    match thought.or(required) {
        Some(("thinking", thought)) => {
            out.key("content").raw(r#"[{"type":"thinking","thinking":["#);
            text_part(out, thought);
            out.raw("]}");
            text_part(out, &text);
            out.raw("]");
        }
        thought => {
            thought.inspect(|(field, thought)| _ = out.field(field, thought));
            if text.is_empty() {
                out.key("content").raw("null")
            } else {
                out.field("content", &text)
            };
        }
    }
    if has_calls {
        out.key("tool_calls").raw("[");
        for part in message.parts() {
            let Content::ToolCall(call) = part.content() else { continue };
            out.open(r#"{"type":"function""#).field("id", id(target, call));
            out.key("function")
                .raw("{")
                .field("name", call.name())
                .field("arguments", call.arguments());
            out.raw("}").members(part.extras(&target.origin).unwrap_or_default()).raw("}");
        }
        out.raw("]");
    }
    out.raw("}");
}

/// A tool's message holds only text, so its files follow in a user message.
fn results(out: &mut Writer, target: &Target, messages: &[Message], at: usize) {
    for (call, result) in answered(messages, at) {
        out.open(r#"{"role":"tool""#).field("tool_call_id", id(target, call));
        out.field("content", &result_text(result)).raw("}");
    }
    let mut with_files = answered(messages, at).filter(|(_, it)| !it.media().is_empty()).peekable();
    if with_files.peek().is_some() {
        bridge(out, target);
        out.open(r#"{"role":"user","content":["#);
        for (call, result) in with_files {
            text_part(out, &format!("Attached by `{}` (call {}):", call.name(), id(target, call)));
            result.media().iter().for_each(|media| media_part(out, media));
        }
        out.raw("]}");
    }
}

/// Stands between a tool's message and a user's, for servers that refuse one after the other.
fn bridge(out: &mut Writer, target: &Target) {
    if target.has(Quirk::Mistral) {
        out.open(r#"{"role":"assistant","content":"I have the results."}"#);
    }
}

fn id<'a>(target: &Target, call: &'a ToolCall) -> &'a str {
    wire_id(call, |id| match target.has(Quirk::Mistral) {
        true => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        false => id.len() <= 40,
    })
}

fn text_part(out: &mut Writer, text: &str) {
    if !text.is_empty() {
        out.open(r#"{"type":"text""#).field("text", text).raw("}");
    }
}

fn media_part(out: &mut Writer, media: &Media) {
    match Attachment::of(media) {
        Attachment::Unsupported(note) => return text_part(out, &note),
        Attachment::Image => out.open(r#"{"type":"image_url","image_url":{"url":"#),
        Attachment::Pdf => {
            out.open(r#"{"type":"file","file":{"filename":"document.pdf","file_data":"#)
        }
    };
    out.string(&data_url(media)).raw("}}");
}
