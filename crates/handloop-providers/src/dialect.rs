//! Fits schemas and files to what providers take. The loop still validates against the whole schema.

use std::borrow::Cow;

use handloop::{Media, ToolDefinition, json};

const COMPOSITES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// A tool's schema with a plain object at its root, since OpenAI and Anthropic refuse alternatives
/// there. The alternatives' fields all become optional ones.
pub(crate) fn parameters(tool: &ToolDefinition) -> Cow<'_, str> {
    let schema = tool.schema();
    if schema["properties"].is_object() && COMPOSITES.iter().all(|it| schema.get(it).is_none()) {
        return tool.schema_text().into();
    }
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut fields = schema["properties"].as_object().cloned().unwrap_or_default();
    for branch in COMPOSITES.iter().filter_map(|it| schema[it].as_array()).flatten() {
        let target = branch["$ref"].as_str().and_then(|it| schema.pointer(it.strip_prefix('#')?));
        for (name, field) in
            target.unwrap_or(branch)["properties"].as_object().into_iter().flatten()
        {
            let known = fields.entry(name).or_insert_with(|| field.clone());
            if known != field {
                let mut options = known["anyOf"].as_array().cloned().unwrap_or(vec![known.clone()]);
                options.push(field.clone());
                *known = json!({ "anyOf": options });
            }
        }
    }
    root.retain(|keyword, _| {
        !COMPOSITES.contains(&&**keyword) && keyword != "unevaluatedProperties"
    });
    root.insert("properties".into(), fields.into());
    ToolDefinition::new("", "", root.into()).schema_text().to_owned().into()
}

/// Whether a schema describes an object, or an object or null.
pub(crate) fn is_object(schema: &handloop::Value) -> bool {
    schema["type"] == "object"
        || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|it| it == "object"))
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
    let words = model.split_once(family)?.1.split(['-', '.', '@']);
    let number = |word: &str| word.parse().ok().filter(|_| word.len() <= 2);
    let mut numbers = words.map(number).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}
