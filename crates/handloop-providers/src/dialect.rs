//! Fits schemas and files to what providers take. The loop still validates against the whole schema.

use std::borrow::Cow;

use handloop::{Media, Request, ToolChoice, ToolDefinition};
use serde_json::{Map, Value, json};

use crate::{
    attachments::note,
    json::{Raw, raw},
};

const COMPOSITES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Whether the model may call this tool.
pub(crate) fn is_allowed(tool: &ToolDefinition, choice: &ToolChoice) -> bool {
    match choice {
        ToolChoice::None => false,
        ToolChoice::Tool(name) => tool.name() == name,
        _ => true,
    }
}

/// Like [`parameters`], and with every schema inside it in the form that OpenAI and Gemini insist on.
pub(crate) fn spelled_out(tool: &ToolDefinition) -> Raw<'_> {
    if !has_shorthand(tool.schema()) {
        return parameters(tool);
    }
    let mut schema = tool.schema().clone();
    spell_out(&mut schema);
    Cow::Owned(parameters(&ToolDefinition::new("", "", schema)).into_owned())
}

/// The keywords whose value is a schema or a list of them, and those whose value has one for each name.
const HOLDERS: [&str; 5] = ["items", "prefixItems", "allOf", "anyOf", "oneOf"];
const MAPS: [&str; 3] = ["properties", "$defs", "definitions"];

fn has_shorthand(schema: &Value) -> bool {
    let Value::Object(keywords) = schema else {
        return *schema == true
            || schema.as_array().is_some_and(|all| all.iter().any(has_shorthand));
    };
    let is_inside = |(keyword, value): (&String, &Value)| match value {
        Value::Object(named) if MAPS.contains(&keyword.as_str()) => {
            named.values().any(has_shorthand)
        }
        Value::Object(_) if keyword == "additionalProperties" => has_shorthand(value),
        _ => HOLDERS.contains(&keyword.as_str()) && has_shorthand(value),
    };
    (has_type(schema, "array") && !schema["items"].is_object()) || keywords.iter().any(is_inside)
}

/// `true` becomes `{}`, and each array gets one schema for its `items`.
fn spell_out(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
    if has_type(schema, "array") && !schema["items"].is_object() {
        // An older draft's tuple lists its items there.
        if schema["items"].is_array() {
            schema["prefixItems"] = schema["items"].take();
        }
        schema["items"] = json!({});
    }
    if let Value::Array(all) = schema {
        all.iter_mut().for_each(spell_out);
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            Value::Object(named) if MAPS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(spell_out)
            }
            Value::Object(_) if keyword == "additionalProperties" => spell_out(value),
            _ if HOLDERS.contains(&keyword.as_str()) => spell_out(value),
            _ => {}
        }
    }
}

/// A tool's schema with a plain object at its root, since OpenAI and Anthropic refuse alternatives
/// there. The alternatives' fields all become optional ones.
pub(crate) fn parameters(tool: &ToolDefinition) -> Raw<'_> {
    let schema = tool.schema();
    let is_composite = COMPOSITES.iter().any(|keyword| schema.get(keyword).is_some());
    if schema["properties"].is_object() && !is_composite {
        return raw(tool.schema_text());
    }
    let mut fields = schema["properties"].as_object().cloned().unwrap_or_default();
    for branch in COMPOSITES.iter().filter_map(|keyword| schema[keyword].as_array()).flatten() {
        let pointer = branch["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        let branch = pointer.and_then(|pointer| schema.pointer(pointer)).unwrap_or(branch);
        for (name, field) in branch["properties"].as_object().into_iter().flatten() {
            add_field(&mut fields, name, field);
        }
    }
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.retain(|keyword, _| {
        !COMPOSITES.contains(&keyword.as_str()) && keyword != "unevaluatedProperties"
    });
    root.insert("properties".into(), fields.into());
    let flattened = ToolDefinition::new("", "", root.into());
    Cow::Owned(raw(flattened.schema_text()).into_owned())
}

/// A field that two alternatives describe differently can be either.
fn add_field(fields: &mut Map<String, Value>, name: &str, field: &Value) {
    let known = fields.entry(name).or_insert_with(|| field.clone());
    if known != field {
        let mut options = known["anyOf"].as_array().cloned().unwrap_or(vec![known.clone()]);
        options.push(field.clone());
        *known = json!({ "anyOf": options });
    }
}

/// Whether a schema describes an object, or an object or null.
pub(crate) fn is_object(schema: &Value) -> bool {
    has_type(schema, "object")
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    match &schema["type"] {
        Value::Array(types) => types.iter().any(|name| name == wanted),
        name => name == wanted,
    }
}

pub(crate) enum Attachment {
    Image,
    Pdf,
    /// What to say in its place. Sent as it is, it would fail this request and every later one.
    Unsupported(String),
}

impl Attachment {
    pub(crate) fn of(media: &Media) -> Self {
        match media.media_type() {
            "image/png" | "image/jpeg" | "image/gif" | "image/webp" => Self::Image,
            "application/pdf" => Self::Pdf,
            _ => Self::Unsupported(note(media)),
        }
    }
}

/// Ollama ignores the tool choice, so it is shown only the tools that the choice allows. A schema for
/// the reply rules calls out by itself.
pub(crate) fn is_shown_to_ollama(tool: &ToolDefinition, request: Request<'_>) -> bool {
    let has_schema = request.settings().output_schema.is_some();
    is_allowed(tool, request.tool_choice())
        || (has_schema && *request.tool_choice() == ToolChoice::None)
}
