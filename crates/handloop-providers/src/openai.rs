//! What OpenAI's two protocols have in common.

use std::borrow::Cow;

use handloop::{Effort, Media, Status, ToolResult, Value, json};

pub(crate) fn effort(effort: Effort) -> &'static str {
    match effort {
        Effort::None => "none",
        Effort::Low => "low",
        Effort::High => "high",
        _ => "medium",
    }
}

pub(crate) fn data_url(media: &Media) -> String {
    format!("data:{};base64,{}", media.media_type(), media.base64())
}

/// Neither protocol has a flag for a failed call, so the text says it.
pub(crate) fn result_text(result: &ToolResult) -> Cow<'_, str> {
    match result.status() {
        Status::Ok => result.text().into(),
        _ => format!("Error: {}", result.text()).into(),
    }
}

/// A named schema for the reply's text. Strict mode refuses schemas outside its subset, so it is
/// asked for only where it applies.
pub(crate) fn output_format(schema: &Value) -> Value {
    json!({"name": "answer", "schema": schema, "strict": schema["type"] == "object" && is_strict(schema)})
}

/// Whether every object is closed and requires all its fields, with only plain keywords besides.
fn is_strict(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return false };
    let required = |name: &String| {
        schema["required"].as_array().is_some_and(|it| it.iter().any(|it| it == name))
    };
    let is_closed = !crate::dialect::is_object(schema) || schema["additionalProperties"] == false;
    is_closed
        && keywords.iter().all(|(keyword, value)| match (keyword.as_str(), value) {
            ("properties", Value::Object(all)) => {
                all.iter().all(|(name, it)| required(name) && is_strict(it))
            }
            ("$defs", Value::Object(all)) => all.values().all(is_strict),
            ("anyOf", Value::Array(all)) => all.iter().all(is_strict),
            ("$ref", _) => keywords.len() == 1,
            ("items", one) => is_strict(one),
            ("additionalProperties", allowed) => allowed == false,
            (keyword, _) => matches!(
                keyword,
                "type"
                    | "description"
                    | "title"
                    | "required"
                    | "enum"
                    | "const"
                    | "pattern"
                    | "minimum"
                    | "maximum"
                    | "minItems"
                    | "maxItems"
            ),
        })
}
