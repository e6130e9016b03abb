//! What the model may write, as grammars for llguidance.

use handloop::{Request, ToolChoice, ToolDefinition, Value};

use crate::syntax::{BEFORE_ARGUMENTS, BEFORE_NAME, Syntax};

/// Spaces JSON as the model's training data does, and lets the loop check what llguidance cannot.
const OPTIONS: &str = r#""x-guidance":{"whitespace_flexible":false,"item_separator":", ","key_separator":": ","lenient":true,"coerce_one_of":true}"#;

pub(crate) enum Constraint {
    /// Text that holds none of these strings.
    Text(Vec<String>),
    /// Text until a call begins, and from there this grammar.
    TextOrCalls(String),
    /// This grammar from the start.
    Only(String),
}

impl Constraint {
    pub(crate) fn of(syntax: Syntax, request: Request<'_>) -> Self {
        let choice = request.tool_choice();
        let allowed = |tool: &&ToolDefinition| match choice {
            ToolChoice::None => false,
            ToolChoice::Tool(name) => tool.name() == name,
            _ => true,
        };
        let tools: Vec<_> = request.tools().iter().filter(allowed).collect();
        let answer =
            request.settings().output_schema.as_ref().map(|schema| json(&schema.to_string()));
        match (answer, tools.is_empty(), choice) {
            (Some(answer), true, _) => Self::Only(format!("start: {answer}\n")),
            (None, true, _) => Self::Text(openings(syntax, request.tools())),
            (Some(answer), _, ToolChoice::Auto) => Self::Only(format!(
                "start: calls | answer\nanswer: {answer}\n{}",
                calls(syntax, &tools)
            )),
            (None, _, ToolChoice::Auto) => {
                Self::TextOrCalls(format!("start: calls\n{}", calls(syntax, &tools)))
            }
            _ => Self::Only(format!("start: calls\n{}", calls(syntax, &tools))),
        }
    }
}

/// How a call to one of these tools would begin, with its tag or without.
fn openings(syntax: Syntax, tools: &[ToolDefinition]) -> Vec<String> {
    if tools.is_empty() {
        return Vec::new();
    }
    let bare = tools.iter().map(|tool| format!("{BEFORE_NAME}{}\"", tool.name()));
    bare.chain(["<tool".into(), syntax.trigger.into()]).collect()
}

fn calls(syntax: Syntax, tools: &[&ToolDefinition]) -> String {
    let [open, close] = syntax.around_all.map(literal);
    let [before, after] = syntax.around_each.map(literal);
    let others = match syntax.most_calls - 1 {
        0 => String::new(),
        most => format!("({} tagged){{0,{most}}}", literal(syntax.separator)),
    };
    let mut grammar = format!("calls: {open} tagged {others} {close}\n");
    grammar += &format!("tagged: {before} call {after}\n");
    let mut alternatives = Vec::new();
    for (at, tool) in tools.iter().enumerate() {
        let head = Value::from(format!("{BEFORE_NAME}{}{BEFORE_ARGUMENTS}", tool.name()));
        alternatives.push(format!("{head} arguments{at} \"}}\""));
        grammar += &format!("arguments{at}: {}\n", json(&closed(tool)));
    }
    format!("{grammar}call: {}\n", alternatives.join(" | "))
}

/// A schema that lists its parameters seldom troubles to forbid others, which a model would then make up.
fn closed(tool: &ToolDefinition) -> String {
    let (schema, text) = (tool.schema(), tool.schema_text());
    let widening =
        ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if"];
    let is_whole_list =
        schema["properties"].is_object() && widening.iter().all(|key| schema.get(key).is_none());
    match text.strip_suffix('}') {
        Some(members) if is_whole_list => format!("{members},\"additionalProperties\":false}}"),
        _ => text.into(),
    }
}

fn literal(text: &str) -> String {
    if text.is_empty() { String::new() } else { Value::from(text).to_string() }
}

/// The options are spliced into the text, since parsing it could change the order of its fields.
fn json(schema: &str) -> String {
    match schema.strip_prefix('{').filter(|members| *members != "}") {
        Some(members) => format!("%json {{{OPTIONS},{members}"),
        None => format!("%json {{{OPTIONS}}}"),
    }
}
