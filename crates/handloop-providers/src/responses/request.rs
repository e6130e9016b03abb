use bytes::Bytes;
use handloop::{Content, Media, Message, Part, Request, Role, ToolCall, ToolChoice, Value, json};

use crate::{
    dialect::{Attachment, parameters},
    json::{Writer, open_body},
    openai::{data_url, effort, output_format, result_text},
    protocol::Target,
    transcript::{self, answered, wire_id},
};

const LEAST_OUTPUT_TOKENS: u64 = 16;

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let mut head = open_body(settings(target, request), &target.extra_fields);
    head.tools(request.tools(), &target.extra_fields, |out, tool| {
        // Left out, `strict` makes the server try strict mode.
        out.open(r#"{"type":"function","strict":false"#).field("name", tool.name());
        out.field("description", tool.description())
            .key("parameters")
            .raw(&parameters(tool))
            .raw("}");
    });
    head.key("input").raw("[");
    let messages = request.messages();
    let encoded = transcript::encoded(target, request, 0, |out, at| match messages[at].role() {
        Role::Assistant => assistant(out, target, &messages[at]),
        Role::Tool => results(out, messages, at),
        _ => user(out, &messages[at]),
    });
    transcript::body(head, encoded)
}

fn settings(target: &Target, request: Request<'_>) -> Value {
    let settings = request.settings();
    // Models from before reasoning refuse to be asked for it.
    let reasons = !["gpt-3", "gpt-4"].iter().any(|old| target.model.starts_with(old));
    json!({
        "model": target.model,
        "stream": true,
        "store": false,
        "include": reasons.then_some(["reasoning.encrypted_content"]),
        "instructions": Some(request.instructions()).filter(|it| !it.trim().is_empty()),
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "max_output_tokens": settings.max_output_tokens.map(|limit| limit.max(LEAST_OUTPUT_TOKENS)),
        "reasoning": settings.effort.filter(|_| reasons).map(|it| json!({"effort": effort(it)})),
        "text": settings.output_schema.as_ref().map(|schema| {
            let mut format = output_format(schema);
            format["type"] = "json_schema".into();
            json!({ "format": format })
        }),
        "tool_choice": match request.tool_choice() {
            _ if request.tools().is_empty() => Value::Null,
            ToolChoice::None => "none".into(),
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(name) => json!({"type": "function", "name": name}),
            _ => Value::Null,
        },
    })
}

fn user(out: &mut Writer, message: &Message) {
    out.open(r#"{"role":"user","content":["#);
    for part in message.parts() {
        match part.content() {
            Content::Text(words) => text(out, words),
            Content::Media(file) => media(out, file),
            _ => {}
        }
    }
    out.raw("]}");
}

fn assistant(out: &mut Writer, target: &Target, message: &Message) {
    let is_reasoning = |part: &&Part| matches!(part.content(), Content::Reasoning(_));
    // The server refuses an item's id without the reasoning that came before it.
    let keeps_ids =
        message.parts().iter().filter(is_reasoning).all(|it| it.extras(&target.origin).is_some());
    let mut awaits_follower = false;
    for part in message.parts() {
        let extras = part.extras(&target.origin);
        match (part.content(), extras) {
            (Content::Reasoning(_) | Content::Opaque, Some(item)) => _ = out.open(item),
            (Content::Text(words), extras)
                if !words.is_empty() || (extras.is_some() && keeps_ids) =>
            {
                said(out, words, extras, keeps_ids)
            }
            (Content::ToolCall(call), extras) => {
                out.open(r#"{"type":"function_call""#)
                    .members(extras.filter(|_| keeps_ids).unwrap_or_default());
                out.field("call_id", id(call))
                    .field("name", call.name())
                    .field("arguments", call.arguments())
                    .raw("}");
            }
            _ => continue,
        }
        awaits_follower = is_reasoning(&part);
    }
    // It also refuses reasoning that nothing follows, as when the token limit cut it short.
    if awaits_follower {
        said(out, "(cut off)", None, false);
    }
}

fn said(out: &mut Writer, words: &str, extras: Option<&str>, keeps_id: bool) {
    let item: Value = extras.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    out.open(r#"{"type":"message","role":"assistant""#);
    item["phase"].as_str().inspect(|phase| _ = out.field("phase", phase));
    match item["id"].as_str().filter(|_| keeps_id) {
        Some(id) => {
            out.field("id", id).field("status", item["status"].as_str().unwrap_or("completed"));
            out.key("content").raw(r#"[{"type":"output_text""#).field("text", words);
            out.key("annotations").raw(&item["annotations"].to_string()).raw("}]}")
        }
        None => out.field("content", words).raw("}"),
    };
}

fn results(out: &mut Writer, messages: &[Message], at: usize) {
    for (call, result) in answered(messages, at) {
        out.open(r#"{"type":"function_call_output""#).field("call_id", id(call)).key("output");
        if result.media().is_empty() {
            out.string(&result_text(result));
        } else {
            text(out.raw("["), &result_text(result));
            result.media().iter().for_each(|it| media(out, it));
            out.raw("]");
        }
        out.raw("}");
    }
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |id| id.len() <= 64)
}

fn text(out: &mut Writer, text: &str) {
    out.open(r#"{"type":"input_text""#).field("text", text).raw("}");
}

fn media(out: &mut Writer, media: &Media) {
    match Attachment::of(media) {
        Attachment::Image => out.open(r#"{"type":"input_image","detail":"auto","image_url":"#),
        Attachment::Pdf => {
            out.open(r#"{"type":"input_file","filename":"document.pdf","file_data":"#)
        }
        Attachment::Unsupported(note) => return text(out, &note),
    };
    out.string(&data_url(media)).raw("}");
}
