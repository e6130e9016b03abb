//! Fits schemas and files to what providers take. The loop still validates against the whole schema.

use std::borrow::Cow;

use handloop::{Media, ToolDefinition};
use serde_json::{Map, Value, json};

use crate::json::{Raw, raw};

const COMPOSITES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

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
    match &schema["type"] {
        Value::Array(types) => types.iter().any(|name| name == "object"),
        name => name == "object",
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
            other => Self::Unsupported(format!(
                "[A file of the type {other} was attached, which you cannot be shown.]"
            )),
        }
    }
}

/// The version in a model's name, such as (4, 5) for `claude-opus-4-5-20251101`, if it is of `family`.
pub(crate) fn version(model: &str, family: &str) -> Option<(u32, u32)> {
    let (_, after_family) = model.split_once(family)?;
    // A longer number is a date.
    let number = |word: &str| if word.len() <= 2 { word.parse().ok() } else { None };
    let mut numbers = after_family.split(['-', '.', '@']).map(number).skip_while(Option::is_none);
    let major = numbers.next()??;
    Some((major, numbers.next().flatten().unwrap_or(0)))
}
