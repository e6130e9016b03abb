//! Writes a request.

use std::borrow::Cow;

use bytes::Bytes;
use handloop::{
    Content, Effort, Media, Message, Part, Request, Role, ToolCall, ToolChoice, ToolDefinition,
    ToolResult,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::hosted;
use crate::{
    body::{Listed, filled, tool_list, with_extra_fields},
    catalog::{Note, Thinking},
    dialect::{Attachment, spelled_out},
    found::Found,
    heads,
    hosted::has_any_tool,
    json::{self, Members, Raw, members, raw},
    openai::{effort, output_format, pdf_name, result_text, url},
    strict::{Strict, Subset},
    target::Target,
    transcript::{self, answered, wire_id},
};

const LEAST_OUTPUT_TOKENS: u64 = 16;

#[derive(Serialize)]
struct Head<'a> {
    #[serde(flatten)]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Listed<'a, Tool<'a>>>,
    input: Vec<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    /// If it is left out, the server tries strict mode.
    strict: bool,
    name: &'a str,
    description: &'a str,
    parameters: Raw<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        /// Its `phase`, `id` and `status`, as far as they can go back.
        #[serde(flatten)]
        labels: Map<String, Value>,
        content: Said<'a>,
    },
    FunctionCall {
        #[serde(flatten)]
        extras: Members<'a>,
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Said<'a>,
    },
    AdditionalTools {
        role: &'static str,
        tools: Vec<Tool<'a>>,
    },
    #[serde(untagged)]
    User {
        role: &'static str,
        content: Vec<Block<'a>>,
    },
    #[serde(untagged)]
    Opaque(Raw<'a>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Said<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    InputText {
        text: Cow<'a, str>,
    },
    InputImage {
        detail: &'static str,
        image_url: String,
    },
    InputFile {
        filename: Cow<'a, str>,
        file_data: String,
    },
    #[serde(rename = "input_file")]
    LinkedFile {
        file_url: &'a str,
    },
    OutputText {
        text: &'a str,
        annotations: Value,
    },
}

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let found = Found::in_request(target, request);
    let (messages, key) = (request.messages(), found.key());
    let encoded = transcript::encoded(target, request, key, |at| match messages[at].role() {
        Role::Assistant => assistant(target, &messages[at]),
        Role::Tool => outputs(messages, at, &found),
        _ => vec![user(&messages[at])],
    });
    transcript::body(
        target.heads.get(request, key, |request| head(target, request, &found)),
        encoded,
    )
}

fn head(target: &Target, request: Request<'_>, found: &Found<'_>) -> Bytes {
    let strict = Strict::of(target, request, Subset::OpenAi);
    let tools =
        request.tools().iter().filter(|tool| !found.has(tool)).map(|tool| match strict.get(tool) {
            Some(parameters) => Tool {
                strict: true,
                name: tool.name(),
                description: tool.description(),
                parameters,
            },
            None => function(tool),
        });
    heads::encode(&Head {
        settings: with_extra_fields(settings(target, request), target),
        tools: tool_list(target, tools, request.hosted_tools().iter().map(hosted::listed)),
        input: Vec::from_iter(marked_instructions(target, request)),
    })
}

fn function(tool: &ToolDefinition) -> Tool<'_> {
    Tool {
        strict: false,
        name: tool.name(),
        description: tool.description(),
        parameters: spelled_out(tool),
    }
}

/// The field for instructions cannot carry a cache mark, so they go first in the list.
fn marked_instructions(target: &Target, request: Request<'_>) -> Option<Value> {
    let text = request.instructions();
    if !target.facts.has(Note::CacheMarks) || text.trim().is_empty() {
        return None;
    }
    let block = json!({"type": "input_text", "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}});
    Some(json!({"role": "developer", "content": [block]}))
}

fn settings(target: &Target, request: Request<'_>) -> Value {
    let settings = request.settings();
    let mut fields = json!({
        "model": target.model,
        "stream": true,
        "store": false,
        // It has one limit for all its tools together.
        "max_tool_calls": request.hosted_tools().iter().filter_map(|tool| tool.max_uses).min(),
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "max_output_tokens": settings.max_output_tokens.map(|limit| limit.max(LEAST_OUTPUT_TOKENS)),
        "tool_choice": match request.tool_choice() {
            _ if !has_any_tool(request) && !target.extra_fields.contains_key("tools") => Value::Null,
            ToolChoice::None => "none".into(),
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(name) => json!({"type": "function", "name": name}),
            _ => Value::Null,
        },
    });
    if !request.instructions().trim().is_empty() && !target.facts.has(Note::CacheMarks) {
        fields["instructions"] = request.instructions().into();
    }
    let mut included = Vec::from_iter(request.hosted_tools().iter().map(hosted::results));
    // Models from before reasoning refuse to be asked for it.
    if target.facts.thinking != Some(Thinking::Never) {
        let will_think = match settings.effort {
            Some(level) => level != Effort::None,
            None => target.facts.thinking == Some(Thinking::Unasked),
        };
        included.push("reasoning.encrypted_content");
        fields["reasoning"] = filled(json!({
            "effort": settings.effort.map(effort),
            "summary": (will_think && target.gives_summaries).then_some("auto"),
        }));
    }
    if !included.is_empty() {
        fields["include"] = included.into();
    }
    if let Some(schema) = &settings.output_schema {
        let mut format = output_format(target, schema);
        format["type"] = "json_schema".into();
        fields["text"] = json!({ "format": format });
    }
    fields
}

fn user(message: &Message) -> Item<'_> {
    let blocks = message.parts().iter().filter_map(|part| match part.content() {
        Content::Text(text) => Some(Block::InputText { text: text.into() }),
        Content::Media(file) => Some(media(file)),
        _ => None,
    });
    Item::User { role: "user", content: blocks.collect() }
}

fn assistant<'a>(target: &Target, message: &'a Message) -> Vec<Item<'a>> {
    let is_reasoning = |part: &Part| matches!(part.content(), Content::Reasoning(_));
    // The server refuses an item's id without the reasoning that came before it.
    let is_lost = |part: &Part| part.extras(&target.origin).is_none();
    let is_hosted = |part: &Part| part.hosted_call().is_some();
    let lacks_call = message.parts().iter().any(|part| is_hosted(part) && is_lost(part));
    let keeps_ids =
        !lacks_call && !message.parts().iter().any(|part| is_reasoning(part) && is_lost(part));
    let mut items = Vec::new();
    let mut ends_in_reasoning = false;
    for part in message.parts() {
        let extras = part.extras(&target.origin);
        let item = match part.content() {
            Content::Reasoning(_) if lacks_call => continue,
            Content::Opaque if is_hosted(part) && !keeps_ids => continue,
            Content::Reasoning(_) | Content::Opaque if let Some(item) = extras => {
                Item::Opaque(raw(item))
            }
            Content::Text(text) if keeps_ids && extras.is_some() => {
                said_again(text, stored(extras))
            }
            Content::Text(text) if !text.is_empty() => said(text, &stored(extras)),
            Content::ToolCall(call) => Item::FunctionCall {
                extras: if keeps_ids { members(extras) } else { Members::new() },
                call_id: id(call),
                name: call.name(),
                arguments: json::arguments(call),
            },
            _ => continue,
        };
        items.push(item);
        ends_in_reasoning = is_reasoning(part);
    }
    // It also refuses reasoning that nothing follows, as when the token limit cut it short.
    if ends_in_reasoning {
        items.push(said("(cut off)", &Value::Null));
    }
    items
}

/// What was kept of a message's item when it came.
fn stored(extras: Option<&str>) -> Value {
    extras.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn phase(stored: &Value) -> Map<String, Value> {
    let mut labels = Map::new();
    if stored["phase"].is_string() {
        labels.insert("phase".into(), stored["phase"].clone());
    }
    labels
}

/// The model's text as a new item.
fn said<'a>(text: &'a str, stored: &Value) -> Item<'a> {
    Item::Message { role: "assistant", labels: phase(stored), content: Said::Text(text.into()) }
}

/// The model's text as the item that it came in, if that had an id.
fn said_again(text: &str, mut stored: Value) -> Item<'_> {
    let Some(id) = stored["id"].as_str() else { return said(text, &stored) };
    let mut labels = phase(&stored);
    labels.insert("id".into(), id.into());
    labels.insert("status".into(), stored["status"].as_str().unwrap_or("completed").into());
    let block = Block::OutputText { text, annotations: stored["annotations"].take() };
    Item::Message { role: "assistant", labels, content: Said::Blocks(vec![block]) }
}

/// A step's results, and then the tools that they found.
fn outputs<'a>(messages: &'a [Message], at: usize, found: &Found<'a>) -> Vec<Item<'a>> {
    let (mut items, mut tools) = (Vec::new(), Vec::new());
    for (call, result) in answered(messages, at) {
        items.push(output(call, result));
        tools.extend(found.at(result).into_iter().map(function));
    }
    if !tools.is_empty() {
        items.push(Item::AdditionalTools { role: "developer", tools });
    }
    items
}

fn output<'a>(call: &'a ToolCall, result: &'a ToolResult) -> Item<'a> {
    let text = result_text(result);
    if result.media().is_empty() {
        return Item::FunctionCallOutput { call_id: id(call), output: Said::Text(text) };
    }
    let mut blocks = vec![Block::InputText { text }];
    blocks.extend(result.media().iter().map(media));
    Item::FunctionCallOutput { call_id: id(call), output: Said::Blocks(blocks) }
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |id| id.len() <= 64)
}

fn media(media: &Media) -> Block<'_> {
    match Attachment::of(media) {
        Attachment::Image => Block::InputImage { detail: "auto", image_url: url(media) },
        Attachment::Pdf if let Some(file_url) = media.url() => Block::LinkedFile { file_url },
        Attachment::Pdf => Block::InputFile { filename: pdf_name(media), file_data: url(media) },
        Attachment::Unsupported(note) => Block::InputText { text: note.into() },
    }
}
