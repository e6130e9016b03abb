//! Writes a request.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use bytes::Bytes;
use handloop::{
    Content, Effort, Media, Message, Request, Role, ToolCall, ToolChoice, ToolDefinition,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    body::{filled, with_extra_fields},
    dialect::{Attachment, is_allowed, spelled_out},
    heads,
    json::{self, Raw},
    openai::{effort, result_text},
    target::Target,
    transcript::{self, answered, wire_id},
};

/// Stands where a text is required and there is none.
const FILLER: &str = ".";
/// The makers whose models can be made to call a tool.
const TAKE_CHOICE: [&str; 4] = ["nova", "zai.", "moonshot", "xai."];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    #[serde(flatten)]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<ToolConfig<'a>>,
    messages: [(); 0],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolConfig<'a> {
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Value::is_null")]
    tool_choice: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Tool<'a> {
    ToolSpec { name: &'a str, description: &'a str, input_schema: Schema<'a> },
}

#[derive(Serialize)]
struct Schema<'a> {
    json: Raw<'a>,
}

pub(super) fn encode(target: &Target, request: Request<'_>) -> Vec<Bytes> {
    let called = called_before(request);
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(&called);
    transcript::body(
        target.heads.get(request, key, |request| head(target, request, &called)),
        transcript::encoded(target, request, 0, |at| turns(target, request.messages(), at)),
    )
}

/// It refuses a history with calls unless there are tools. So where the request would have none, these are the names in those calls.
fn called_before(request: Request<'_>) -> BTreeSet<&str> {
    if !request.tools().is_empty() && *request.tool_choice() != ToolChoice::None {
        return BTreeSet::new();
    }
    request.messages().iter().flat_map(Message::calls).map(ToolCall::name).collect()
}

fn head(target: &Target, request: Request<'_>, called: &BTreeSet<&str>) -> Bytes {
    let stand_in = |name: &&str| {
        let schema = json!({"type": "object", "properties": {}});
        ToolDefinition::new(*name, "No longer available.", schema)
    };
    let choice = request.tool_choice();
    let takes_choice = TAKE_CHOICE.iter().any(|maker| target.model.contains(maker));
    // No choice forbids calls, so tools are left out where they can be. The loop refuses any call that still comes.
    let shows_all = if *choice == ToolChoice::None { !called.is_empty() } else { takes_choice };
    let shown: Vec<_> = match request.tools() {
        [] => called.iter().map(stand_in).collect(),
        tools => {
            tools.iter().filter(|tool| shows_all || is_allowed(tool, choice)).cloned().collect()
        }
    };
    let tools = Vec::from_iter(shown.iter().map(|tool| Tool::ToolSpec {
        name: tool.name(),
        description: if tool.description().is_empty() { FILLER } else { tool.description() },
        input_schema: Schema { json: spelled_out(tool) },
    }));
    let tool_choice = match choice {
        ToolChoice::Required if takes_choice => json!({"any": {}}),
        ToolChoice::Tool(name) if takes_choice => json!({"tool": {"name": name}}),
        _ => Value::Null,
    };
    heads::encode(&Head {
        settings: with_extra_fields(settings(target, request), target),
        tool_config: (!tools.is_empty()).then_some(ToolConfig { tools, tool_choice }),
        messages: [],
    })
}

fn settings(target: &Target, request: Request<'_>) -> Value {
    let settings = request.settings();
    let mut fields = json!({
        "inferenceConfig": filled(json!({
            "maxTokens": settings.max_output_tokens,
            "temperature": settings.temperature.map(|temperature| temperature.min(1.0)),
            "topP": settings.top_p,
        })),
        "additionalModelRequestFields": settings.effort.map(|level| reasoning(&target.model, level)),
    });
    if let Some(instructions) = text(request.instructions()) {
        let mark =
            target.model.contains("nova").then(|| json!({"cachePoint": {"type": "default"}}));
        fields["system"] = [instructions].into_iter().chain(mark).collect();
    }
    if let Some(schema) = &settings.output_schema {
        let structure = json!({"jsonSchema": {"name": "answer", "schema": schema.to_string()}});
        fields["outputConfig"] =
            json!({"textFormat": {"type": "json_schema", "structure": structure}});
    }
    fields
}

/// Each maker has a field of its own. Null if we know none.
fn reasoning(model: &str, level: Effort) -> Value {
    let named =
        effort(if level == Effort::None { level } else { level.clamp(Effort::Low, Effort::High) });
    let on_or_off = if level == Effort::None { "none" } else { "high" };
    if model.contains("nova") && level != Effort::None {
        json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": named}})
    } else if model.contains("gpt-oss") {
        json!({"reasoning_effort": effort(level.clamp(Effort::Low, Effort::High))})
    } else if model.contains("qwen") {
        json!({ "reasoning_config": on_or_off })
    } else if model.contains("deepseek.v3") || model.contains("zai.") {
        json!({ "reasoning_effort": on_or_off })
    } else {
        Value::Null
    }
}

/// Some models take nothing beside results, and most want a user to begin.
fn turns(target: &Target, messages: &[Message], at: usize) -> Vec<Value> {
    let turn = |role: &str, content: Vec<Value>| json!({"role": role, "content": content});
    let filler = |role| turn(role, Vec::from_iter(text(FILLER)));
    let (message, before) = (&messages[at], messages[..at].last().map(Message::role));
    if message.role() == Role::Tool {
        let result = |(call, result): (&ToolCall, &handloop::ToolResult)| {
            let content = [text(&result_text(result)).unwrap_or(json!({ "text": FILLER }))];
            json!({"toolResult": {"toolUseId": id(call), "content": content}})
        };
        let mut turns = vec![turn("user", answered(messages, at).map(result).collect())];
        let files = message.results().flat_map(|result| result.media()).enumerate();
        let files = Vec::from_iter(files.map(|(index, file)| media(file, at, index)));
        if !files.is_empty() {
            turns.extend([
                filler("assistant"),
                turn("user", text("The tools attached:").into_iter().chain(files).collect()),
            ]);
        }
        return turns;
    }

    let mut content = Vec::new();
    for (index, part) in message.parts().iter().enumerate() {
        content.extend(match part.content() {
            Content::Text(words) => text(words),
            Content::Media(file) if message.role() == Role::User => Some(media(file, at, index)),
            Content::ToolCall(call) => {
                let input: Value = json::arguments(call).parse().unwrap_or_default();
                Some(json!({"toolUse": {"toolUseId": id(call), "name": call.name(), "input": input}}))
            }
            Content::Reasoning(_) | Content::Opaque => part.extras(&target.origin).and_then(|block| block.parse().ok()),
            _ => None,
        });
    }
    // A document needs a text beside it too.
    if !content.iter().any(|block| block.get("text").or(block.get("toolUse")).is_some()) {
        content.extend(text(FILLER));
    }
    match (message.role(), before) {
        (Role::Assistant, None) => vec![filler("user"), turn("assistant", content)],
        (Role::Assistant, _) => vec![turn("assistant", content)],
        (_, Some(Role::Tool)) => vec![filler("assistant"), turn("user", content)],
        _ => vec![turn("user", content)],
    }
}

fn id(call: &ToolCall) -> &str {
    wire_id(call, |id| {
        id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
    })
}

fn text(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "text": text }))
}

/// A document's name must be plain, and no other in the request may have it.
fn media(file: &Media, message: usize, index: usize) -> Value {
    let source = json!({"bytes": file.base64()});
    match Attachment::of(file) {
        Attachment::Image => {
            json!({"image": {"format": file.media_type().trim_start_matches("image/"), "source": source}})
        }
        Attachment::Pdf => {
            let words = file
                .name()
                .unwrap_or("document")
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
            let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
            let name = format!("{} ({message}-{index})", name[..name.len().min(150)].trim_end());
            json!({"document": {"format": "pdf", "name": name.trim_start(), "source": source}})
        }
        Attachment::Unsupported(note) => json!({ "text": note }),
    }
}
