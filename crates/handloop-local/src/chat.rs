//! The conversation as the model was tuned to read it: ChatML, with calls as JSON between tags.

use handloop::{Content, Message, Request, Role, ToolCall, ToolDefinition, Value};
use serde_json::value::RawValue;

pub(crate) const CALLS_OPEN: &str = "<tool_call>[";
pub(crate) const CALLS_CLOSE: &str = "]</tool_call>";
pub(crate) const BEFORE_NAME: &str = "{\"name\": \"";
pub(crate) const BEFORE_ARGUMENTS: &str = "\", \"arguments\": ";

const NO_MEDIA: &str = "\n[A file was attached, but you can read only text.]";

pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) text: String,
}

pub(crate) fn turns(request: Request<'_>) -> Vec<Turn> {
    let system = Turn { role: "system", text: system(request.instructions(), request.tools()) };
    let messages = request.messages().iter().map(|message| match message.role() {
        Role::Assistant => Turn { role: "assistant", text: assistant(message) },
        _ => Turn { role: "user", text: user(message) },
    });
    std::iter::once(system).chain(messages.filter(|turn| !turn.text.is_empty())).collect()
}

fn system(instructions: &str, tools: &[ToolDefinition]) -> String {
    let instructions =
        if instructions.is_empty() { "You are a helpful assistant." } else { instructions };
    if tools.is_empty() {
        return instructions.into();
    }
    let describe = |tool: &ToolDefinition| {
        let (name, description, schema) =
            (tool.name(), Value::from(tool.description()), tool.schema_text());
        // The grammar enforces this, so the model need not spend time reading it.
        let schema = schema.replace(",\"additionalProperties\":false", "");
        format!(
            "{{\"name\": \"{name}\", \"description\": {description}, \"parameters\": {schema}}}"
        )
    };
    let tools = tools.iter().map(describe).collect::<Vec<_>>().join(", ");
    format!(
        "You have these functions:\n<tools>[{tools}]</tools>\n\n\
         A function call is written like this, with no other text:\n\
         {CALLS_OPEN}{BEFORE_NAME}func_name{BEFORE_ARGUMENTS}{{\"argument\": \"value\"}}}}{CALLS_CLOSE}\n\
         Never guess what a function could tell you: call it first. When you have its result, answer in plain text.\n\n{instructions}"
    )
}

fn user(message: &Message) -> String {
    let parts = message.parts().iter().filter_map(|part| match part.content() {
        Content::Text(text) => Some(text.clone()),
        Content::Media(_) => Some(NO_MEDIA.into()),
        Content::ToolResult(result) => {
            let media = if result.media().is_empty() { "" } else { NO_MEDIA };
            Some(format!("Result of {}:\n{}{media}", result.name(), result.text()))
        }
        _ => None,
    });
    parts.collect::<Vec<_>>().join("\n\n")
}

fn assistant(message: &Message) -> String {
    let write = |call: &ToolCall| {
        format!("{BEFORE_NAME}{}{BEFORE_ARGUMENTS}{}}}", call.name(), call.arguments())
    };
    let calls: Vec<_> = message.calls().map(write).collect();
    match calls.is_empty() {
        true => message.text(),
        false => {
            format!("{}{CALLS_OPEN}{}{CALLS_CLOSE}", message.text(), calls.join(", "))
        }
    }
}

/// The call in markup that the grammar allowed. If that was cut off, so are the arguments.
pub(crate) fn call(markup: &str) -> Option<ToolCall> {
    let named = markup.strip_prefix(CALLS_OPEN)?.strip_prefix(BEFORE_NAME)?;
    let (name, rest) = named.split_once(BEFORE_ARGUMENTS)?;
    let whole = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next();
    Some(ToolCall::new(name, whole.and_then(Result::ok).map_or(rest, RawValue::get)))
}
