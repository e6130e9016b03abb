//! What each generation of Claude accepts.

use handloop::{Effort, Request, ToolChoice, Value, json};

use crate::{
    body::filled,
    dialect::{is_object, version},
    target::Target,
};

/// Where thinking became adaptive, in place of a budget.
const ADAPTIVE: (u32, u32) = (4, 6);
/// Where temperature and top-p were dropped.
const NO_SAMPLING: (u32, u32) = (4, 7);
/// From here a model can think unasked, and may refuse to be stopped or to be forced to call.
const THINKS_UNASKED: (u32, u32) = (5, 0);
const LEAST_BUDGET: u64 = 1024;

pub(super) fn is_older(target: &Target) -> bool {
    version(&target.model, "claude").is_some_and(|version| version < THINKS_UNASKED)
}

/// `can_think` is false in a turn that began without thinking, which a budget cannot be added to.
pub(super) fn fields(target: &Target, request: Request<'_>, can_think: bool) -> Value {
    let settings = request.settings();
    // A compatible server gets the plainest form, and an unknown Claude the newest.
    let unknown = if target.model.contains("claude") { THINKS_UNASKED } else { (3, 5) };
    let version = version(&target.model, "claude").unwrap_or(unknown);
    let usual_limit = match version {
        (3, 0) => 4096,
        (3, 5) => 8192,
        _ => 32_000,
    };
    let limit = settings.max_output_tokens.unwrap_or(usual_limit);

    let (effort, budget) = match settings.effort {
        Some(Effort::None) if version >= THINKS_UNASKED => (Some("low"), 0),
        None | Some(Effort::None) => (None, 0),
        Some(Effort::Low) => (Some("low"), 2048),
        Some(Effort::High) => (Some("high"), 16_000),
        Some(_) => (Some("medium"), 8192),
    };
    let mut output_config = json!({});
    let mut thinking = None;
    if version >= ADAPTIVE {
        output_config["effort"] = effort.into();
        if budget > 0 {
            thinking = Some(json!({"type": "adaptive"}));
        }
    } else {
        let budget = budget.min(limit / 4 * 3);
        if can_think && budget >= LEAST_BUDGET {
            thinking = Some(json!({"type": "enabled", "budget_tokens": budget}));
        }
    }
    if let Some(schema) = &settings.output_schema {
        output_config["format"] = json!({"type": "json_schema", "schema": enforceable(schema)});
    }
    let may_think = thinking.is_some()
        || version >= THINKS_UNASKED
        || target.extra_fields.contains_key("thinking");
    let mut fields = json!({
        "model": target.model,
        "stream": true,
        "max_tokens": limit,
        // At the top level the mark moves with the conversation, so no message has to change.
        "cache_control": {"type": "ephemeral"},
        "thinking": thinking,
        "output_config": filled(output_config),
        "tool_choice": match request.tool_choice() {
            _ if request.tools().is_empty() => Value::Null,
            ToolChoice::None => json!({"type": "none"}),
            _ if may_think => Value::Null,
            ToolChoice::Required => json!({"type": "any"}),
            ToolChoice::Tool(name) => json!({"type": "tool", "name": name}),
            _ => Value::Null,
        },
    });
    if !may_think && version < NO_SAMPLING {
        // It refuses the two together.
        match settings.temperature {
            Some(temperature) => fields["temperature"] = temperature.into(),
            None => fields["top_p"] = settings.top_p.into(),
        }
    }
    fields
}

/// The schema in the subset that structured output takes. Other keywords move to the description.
fn enforceable(schema: &Value) -> Value {
    let Some(keywords) = schema.as_object() else { return schema.clone() };
    let mut kept = json!({});
    let mut notes = Vec::from_iter(schema["description"].as_str().map(String::from));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(all)) => {
                kept[keyword] =
                    all.iter().map(|(name, field)| (name, enforceable(field))).collect();
            }
            ("anyOf" | "oneOf", Value::Array(all)) => {
                kept["anyOf"] = all.iter().map(enforceable).collect()
            }
            ("allOf", Value::Array(all)) => kept[keyword] = all.iter().map(enforceable).collect(),
            // A map cannot be enforced. The provider says so, where closing it would silently empty it.
            ("items" | "additionalProperties", one @ Value::Object(_)) => {
                kept[keyword] = enforceable(one)
            }
            ("type" | "required" | "enum" | "const" | "$ref" | "title", _) => {
                kept[keyword] = value.clone()
            }
            ("description" | "additionalProperties" | "$schema", _) => {}
            _ => notes.push(format!("{keyword}: {value}.")),
        }
    }
    if is_object(schema) && !schema["additionalProperties"].is_object() {
        kept["additionalProperties"] = false.into();
    }
    if !notes.is_empty() {
        kept["description"] = notes.join(" ").into();
    }
    kept
}
