//! Writes a request.

use std::borrow::Cow;

use bytes::Bytes;
use handloop::{
    Content, HostedKind, HostedTool, Media, Message, Part, Request, Role, ToolCall, ToolChoice,
    ToolDefinition,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    attachments::note,
    body::{Listed, filled, tool_list, with_extra_fields},
    dialect::{Attachment, for_claude, is_shown_to_ollama, spelled_out},
    heads,
    hosted::{self, domains},
    json::{self, Members, Raw, members},
    openai::{effort, output_format, pdf_name, result_text, url},
    strict::{Strict, Subset},
    target::{Quirk, Target},
    transcript::{self, answered, wire_id},
};

#[derive(Serialize)]
struct Head<'a> {
    #[serde(flatten)]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Listed<'a, Tool<'a>>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Definition<'a>,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Raw<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System { content: &'a str },
    User { content: Said<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Cow<'a, str> },
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    #[serde(flatten)]
    extras: Members<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    content: Option<Said<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

/// Not every server takes a list, so plain text is sent as a string.
#[derive(Serialize)]
#[serde(untagged)]
enum Said<'a> {
    Text(String),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: Cow<'a, str> },
    Thinking { thinking: Vec<Block<'a>> },
    ImageUrl { image_url: Image },
    File { file: File<'a> },
}

#[derive(Serialize)]
struct Image {
    url: String,
}

#[derive(Serialize)]
struct File<'a> {
    filename: Cow<'a, str>,
    file_data: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(flatten)]
    extras: Members<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let mut encoded =
        transcript::encoded(target, request, 0, |at| turns(target, request.messages(), at));
    if let ToolChoice::Tool(name) = request.tool_choice()
        && (target.has(Quirk::Ollama) || target.has(Quirk::LlamaCpp))
    {
        let told = json!({"role": "user", "content": format!("Call `{name}` now.")});
        transcript::append(&mut encoded, &told);
    }
    transcript::body(target.heads.get(request, 0, |request| head(target, request)), encoded)
}

fn head(target: &Target, request: Request<'_>) -> Bytes {
    // Where the choice is ignored, only the tools that it allows are shown.
    let is_shown =
        |tool: &&ToolDefinition| !target.has(Quirk::Ollama) || is_shown_to_ollama(tool, request);
    let strict = Strict::of(target, request, Subset::OpenAi);
    // A gateway passes the schemas on to Claude as they are.
    let fitted = if target.model.contains("claude") { for_claude } else { spelled_out };
    let definitions = request.tools().iter().filter(is_shown).map(|tool| Definition {
        name: tool.name(),
        description: tool.description(),
        parameters: strict.get(tool).unwrap_or_else(|| fitted(tool)),
        strict: strict.get(tool).is_some(),
    });
    let mut head = Head {
        settings: with_extra_fields(settings(target, request), target),
        tools: tool_list(
            target,
            definitions.map(|function| Tool { function }),
            hosted::allowed(request).iter().map(server_tool),
        ),
        messages: Vec::new(),
    };
    if !request.instructions().trim().is_empty() {
        head.messages.push(Turn::System { content: request.instructions() });
    }
    heads::encode(&head)
}

/// Of this protocol's servers, only OpenRouter has any.
fn server_tool(tool: &HostedTool) -> Value {
    let mut limits =
        json!({"max_uses": tool.max_uses, "allowed_domains": domains(&tool.allowed_domains)});
    let blocked =
        if tool.kind == HostedKind::WebSearch { "excluded_domains" } else { "blocked_domains" };
    limits[blocked] = domains(&tool.blocked_domains);
    filled(
        json!({"type": format!("openrouter:{}", tool.kind.name()), "parameters": filled(limits)}),
    )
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
            json!({"type": "json_schema", "json_schema": output_format(target, schema)})
        }),
        "tool_choice": match request.tool_choice() {
            _ if request.tools().is_empty() || target.has(Quirk::Ollama) => Value::Null,
            ToolChoice::None => "none".into(),
            _ if target.has(Quirk::DeepSeek) => Value::Null,
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(_) if target.has(Quirk::LlamaCpp) => "required".into(),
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
        if target.model.trim_start_matches('~').starts_with("anthropic/") {
            fields["cache_control"] = json!({"type": "ephemeral"});
        }
    } else {
        fields["reasoning_effort"] = effort.into();
    }
    fields
}

fn turns<'a>(target: &Target, messages: &'a [Message], at: usize) -> Vec<Turn<'a>> {
    let message = &messages[at];
    match message.role() {
        Role::Assistant => Vec::from_iter(assistant(target, message)),
        Role::Tool => results(target, messages, at),
        _ => {
            let mut turns = Vec::new();
            if messages[..at].last().is_some_and(|before| before.role() == Role::Tool) {
                turns.extend(bridge(target));
            }
            turns.push(Turn::User { content: user(message) });
            turns
        }
    }
}

fn user(message: &Message) -> Said<'_> {
    if !message.parts().iter().any(|part| matches!(part.content(), Content::Media(_))) {
        return Said::Text(message.text());
    }
    let blocks = message.parts().iter().filter_map(|part| match part.content() {
        Content::Text(text) => text_block(text),
        Content::Media(media) => Some(media_block(media)),
        _ => None,
    });
    Said::Blocks(blocks.collect())
}

/// `None` if it has neither text nor calls.
fn assistant<'a>(target: &Target, message: &'a Message) -> Option<Turn<'a>> {
    let text = message.text();
    let tool_calls: Vec<_> = message.parts().iter().filter_map(|part| call(target, part)).collect();
    if text.is_empty() && tool_calls.is_empty() {
        return None;
    }
    let mut turn = Assistant { tool_calls, ..Assistant::default() };
    // Reasoning goes back in the field that it came in, which its extras name.
    let mut reasoning = None;
    for part in message.parts() {
        let Some(extras) = part.extras(&target.origin) else { continue };
        match part.content() {
            Content::Reasoning(thought) => reasoning = Some((extras.trim_matches('"'), thought)),
            Content::Opaque => turn.extras.extend(members(Some(extras))),
            _ => {}
        }
    }
    match reasoning {
        Some(("thinking", thought)) => {
            let mut blocks =
                vec![Block::Thinking { thinking: Vec::from_iter(text_block(thought)) }];
            blocks.extend(text_block(text));
            turn.content = Some(Said::Blocks(blocks));
            return Some(Turn::Assistant(turn));
        }
        Some(("reasoning", thought)) => turn.reasoning = Some(thought),
        Some((_, thought)) => turn.reasoning_content = Some(thought),
        None if target.has(Quirk::DeepSeek) && !turn.tool_calls.is_empty() => {
            turn.reasoning_content = Some("");
        }
        None => {}
    }
    if !text.is_empty() {
        turn.content = Some(Said::Text(text));
    }
    Some(Turn::Assistant(turn))
}

fn call<'a>(target: &Target, part: &'a Part) -> Option<Call<'a>> {
    let Content::ToolCall(call) = part.content() else { return None };
    Some(Call {
        id: id(target, call),
        function: Invocation { name: call.name(), arguments: json::arguments(call) },
        extras: members(part.extras(&target.origin)),
    })
}

/// A tool's message holds only text, so its files follow in a user message.
fn results<'a>(target: &Target, messages: &'a [Message], at: usize) -> Vec<Turn<'a>> {
    let (mut turns, mut attachments) = (Vec::new(), Vec::new());
    for (call, result) in answered(messages, at) {
        let id = id(target, call);
        turns.push(Turn::Tool { tool_call_id: id, content: result_text(result) });
        if !result.media().is_empty() {
            attachments.extend(text_block(format!("Attached by `{}` (call {id}):", call.name())));
            attachments.extend(result.media().iter().map(media_block));
        }
    }
    if !attachments.is_empty() {
        turns.extend(bridge(target));
        turns.push(Turn::User { content: Said::Blocks(attachments) });
    }
    turns
}

/// Stands between a tool's message and a user's, for servers that refuse one after the other.
fn bridge(target: &Target) -> Option<Turn<'static>> {
    if !target.has(Quirk::Mistral) {
        return None;
    }
    let content = Some(Said::Text("I have the results.".into()));
    Some(Turn::Assistant(Assistant { content, ..Assistant::default() }))
}

fn id<'a>(target: &Target, call: &'a ToolCall) -> &'a str {
    if target.has(Quirk::Mistral) {
        return wire_id(call, |id| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()));
    }
    wire_id(call, |id| id.len() <= 40)
}

fn text_block<'a>(text: impl Into<Cow<'a, str>>) -> Option<Block<'a>> {
    let text = text.into();
    if text.is_empty() { None } else { Some(Block::Text { text }) }
}

fn media_block(media: &Media) -> Block<'_> {
    match Attachment::of(media) {
        Attachment::Image => Block::ImageUrl { image_url: Image { url: url(media) } },
        // This protocol has no field for a file's address.
        Attachment::Pdf if media.url().is_some() => Block::Text { text: note(media).into() },
        Attachment::Pdf => {
            Block::File { file: File { filename: pdf_name(media), file_data: url(media) } }
        }
        Attachment::Unsupported(note) => Block::Text { text: note.into() },
    }
}
