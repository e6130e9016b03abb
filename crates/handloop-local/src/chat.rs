//! The conversation as each family was tuned to read it.

use handloop::{Content, Message, Request, Role, ToolCall, ToolDefinition, Value};

use crate::{family::Family, syntax::Syntax};

const NO_MEDIA: &str = "\n[A file was attached, but you can read only text.]";

pub(crate) struct Turn {
    pub(crate) role: &'static str,
    pub(crate) text: String,
}

pub(crate) fn turns(family: Family, request: Request<'_>) -> Vec<Turn> {
    let mut turns = preamble(family, request.instructions(), request.tools());
    for message in request.messages() {
        let turn = match message.role() {
            Role::Assistant => {
                let text = message.text() + &Syntax::of(family).write(message.calls());
                Turn { role: "assistant", text }
            }
            Role::Tool if family == Family::Granite => Turn { role: "tool", text: plain(message) },
            _ => Turn { role: "user", text: plain(message) },
        };
        if !turn.text.is_empty() {
            turns.push(turn);
        }
    }
    turns
}

/// The turns that hold the instructions and the tools.
fn preamble(family: Family, instructions: &str, tools: &[ToolDefinition]) -> Vec<Turn> {
    let instructions =
        if instructions.is_empty() { "You are a helpful assistant." } else { instructions };
    let tools: Vec<_> = tools.iter().map(describe).collect();
    let system = |text| Turn { role: "system", text };
    match family {
        Family::SmolLm3 => vec![system(smollm3_system(instructions, &tools))],
        _ if tools.is_empty() => vec![system(instructions.into())],
        Family::SmolLm2 => vec![system(smollm2_system(instructions, &tools))],
        Family::Granite => vec![
            system(format!(
                "{instructions} You have tools. When one is required, respond only with \
                 <|tool_call|> followed by a JSON list of calls. If none fits the request, say so."
            )),
            Turn { role: "available_tools", text: format!("[{}]", tools.join(", ")) },
        ],
    }
}

fn smollm2_system(instructions: &str, tools: &[String]) -> String {
    let example = ToolCall::new("func_name", r#"{"argument": "value"}"#);
    let example = Syntax::of(Family::SmolLm2).write([&example].into_iter());
    format!(
        "You have these functions:\n<tools>[{}]</tools>\n\n\
         A function call is written like this, with no other text:\n{example}\n\
         Never guess what a function could tell you: call it first. When you have its result, \
         answer in plain text.\n\n{instructions}",
        tools.join(", ")
    )
}

/// The headings and the words about tools are those of the model's own chat template.
fn smollm3_system(instructions: &str, tools: &[String]) -> String {
    let mut text = format!(
        "## Metadata\n\nKnowledge Cutoff Date: June 2025\nReasoning Mode: /no_think\n\n\
         ## Custom Instructions\n\n{instructions}\n\n"
    );
    if !tools.is_empty() {
        text += &format!(
            "### Tools\n\nYou may call one or more functions to assist with the user query.\n\
             You are provided with function signatures within <tools></tools> XML tags:\n\n\
             <tools>\n{}\n</tools>\n\nFor each function call, return a json object with function \
             name and arguments within <tool_call></tool_call> XML tags:\n<tool_call>\n\
             {{\"name\": <function-name>, \"arguments\": <args-json-object>}}\n</tool_call>\n\n",
            tools.join("\n")
        );
    }
    text
}

fn describe(tool: &ToolDefinition) -> String {
    let (name, description) = (tool.name(), Value::from(tool.description()));
    // The grammar enforces this, so the model need not spend time reading it.
    let schema = tool.schema_text().replace(",\"additionalProperties\":false", "");
    format!("{{\"name\": \"{name}\", \"description\": {description}, \"parameters\": {schema}}}")
}

/// A user's message or a step's results, as text.
fn plain(message: &Message) -> String {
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
