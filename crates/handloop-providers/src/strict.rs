//! Schemas that a provider holds the model to as it writes. Each takes only a subset of JSON Schema.
//!
//! A strict form never forbids a value that the tool has a use for. It can allow more, since the loop still
//! checks the whole schema.

use std::collections::BTreeMap;

use handloop::{Request, ToolDefinition};
use serde_json::{Map, Value, value::RawValue};

use crate::{
    catalog::Note,
    json::{Raw, raw},
    schema::{any_schema, describe_instead, each_schema, has_type, remove},
    target::Target,
};

const KEPT: [&str; 11] = [
    "type",
    "description",
    "title",
    "required",
    "properties",
    "items",
    "enum",
    "const",
    "anyOf",
    "$ref",
    "$defs",
];
/// OpenAI enforces these too.
const BOUNDS: [&str; 4] = ["minimum", "maximum", "minItems", "maxItems"];
/// These only narrow a value, so they can be told and not enforced.
const TOLD: &str = "minimum maximum minItems maxItems exclusiveMinimum exclusiveMaximum multipleOf \
    minLength maxLength pattern format uniqueItems default examples deprecated";
const MOST_LEVELS: usize = 10;
const MOST_BYTES: usize = 15_000;
/// Claude's limits for all the strict schemas of a request.
const CLAUDES_ROOM: Size = Size { tools: 20, optional: 24, unions: 16 };

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subset {
    /// Every field is required, so one can be optional only by being null.
    OpenAi,
    Claude,
}

/// The strict forms of a request's tools, by name.
#[derive(Default)]
pub(crate) struct Strict(BTreeMap<String, Box<RawValue>>);

#[derive(Clone, Copy, Default)]
struct Size {
    tools: usize,
    optional: usize,
    unions: usize,
}

impl Strict {
    pub(crate) fn of(target: &Target, request: Request<'_>, subset: Subset) -> Self {
        // Beside deferred tools, the set of strict ones would change with each search, and lose the cache.
        if !target.facts.has(Note::Strict) || !request.deferred_tools().is_empty() {
            return Self::default();
        }
        let (mut strict, mut taken) = (Self::default(), Size::default());
        let mut tools = Vec::from_iter(request.tools());
        tools.sort_by_key(|tool| Some(*tool) != request.answer_tool());
        for tool in tools {
            let Some(mut form) = strict_form(tool.schema(), subset) else { continue };
            let total = taken.with(&mut form);
            if subset == Subset::OpenAi || total.fits(CLAUDES_ROOM) {
                taken = total;
                let ordered = ToolDefinition::new("", "", form);
                strict.0.insert(tool.name().into(), raw(ordered.schema_text()).into_owned());
            }
        }
        strict
    }

    pub(crate) fn get(&self, tool: &ToolDefinition) -> Option<Raw<'_>> {
        Some(Raw::Borrowed(self.0.get(tool.name())?))
    }
}

impl Size {
    fn with(mut self, form: &mut Value) -> Self {
        self.tools += 1;
        each_schema(form, &mut |schema| {
            self.optional += optional_fields(schema).len();
            self.unions += usize::from(schema["type"].is_array() || schema["anyOf"].is_array());
        });
        self
    }

    fn fits(self, room: Self) -> bool {
        self.tools <= room.tools && self.optional <= room.optional && self.unions <= room.unions
    }
}

/// `None` if the subset cannot say what the schema allows.
pub(crate) fn strict_form(schema: &Value, subset: Subset) -> Option<Value> {
    let is_plain_root =
        schema["type"] == "object" && schema.get("anyOf").or(schema.get("oneOf")).is_none();
    if !is_plain_root || schema.to_string().len() > MOST_BYTES || depth(schema) > 2 * MOST_LEVELS {
        return None;
    }
    let mut form = schema.clone();
    remove(&mut form, "$schema");
    if any_schema(&form, &|schema| !can_enforce(schema, subset)) {
        return None;
    }
    each_schema(&mut form, &mut |schema| tighten(schema, subset));
    Some(form)
}

fn can_enforce(schema: &Value, subset: Subset) -> bool {
    let Some(keywords) = schema.as_object() else { return false };
    let is_known = |keyword: &String| {
        KEPT.contains(&keyword.as_str())
            || TOLD.split(' ').any(|told| told == keyword)
            || keyword == "oneOf" && !keywords.contains_key("anyOf")
            || keyword == "additionalProperties" && schema[keyword] == false
    };
    let has_options = ["anyOf", "oneOf"].iter().any(|keyword| keywords.contains_key(*keyword));
    if let Some(reference) = schema["$ref"].as_str() {
        // A schema has references where it is recursive, which Claude refuses.
        return subset == Subset::OpenAi
            && keywords.len() == 1
            && (reference == "#" || reference.starts_with("#/$defs/"));
    }
    // An object without fields is there to take any, unless it says that it takes none.
    let fields = schema["properties"].as_object();
    let is_open = fields.is_none_or(Map::is_empty) && schema["additionalProperties"] != false;
    let is_refused_key = |key: &String| {
        key.len() > 64 || key.contains(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))
    };
    let can_be_left_out =
        |name: &String| subset == Subset::Claude || is_nullable(&schema["properties"][name]);
    let mut required = schema["required"].as_array().into_iter().flatten();
    keywords.keys().all(is_known)
        && keywords.contains_key("type") != has_options
        && !(has_type(schema, "object") && is_open)
        && (!has_type(schema, "array") || schema["items"].is_object())
        && !fields.into_iter().flat_map(Map::keys).any(is_refused_key)
        && required
            .all(|name| name.as_str().is_some_and(|name| schema["properties"].get(name).is_some()))
        && optional_fields(schema).iter().all(can_be_left_out)
}

fn tighten(schema: &mut Value, subset: Subset) {
    for keyword in TOLD.split(' ') {
        let is_enforced = subset == Subset::OpenAi && BOUNDS.contains(&keyword);
        if schema.get(keyword).is_some() && !is_enforced {
            describe_instead(schema, keyword);
        }
    }
    if schema.get("oneOf").is_some() {
        schema["anyOf"] = remove(schema, "oneOf");
    }
    if !has_type(schema, "object") {
        return;
    }
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    if subset == Subset::OpenAi {
        required.extend(optional_fields(schema).into_iter().map(Value::from));
    }
    schema["required"] = required.into();
    schema["properties"] = schema["properties"].as_object().cloned().unwrap_or_default().into();
    schema["additionalProperties"] = false.into();
}

fn optional_fields(schema: &Value) -> Vec<String> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    names.filter(|name| required.iter().all(|listed| listed != *name)).cloned().collect()
}

fn is_nullable(schema: &Value) -> bool {
    let is_listed = schema["enum"].as_array().is_none_or(|values| values.contains(&Value::Null));
    has_type(schema, "null") && is_listed
        || schema["anyOf"].as_array().is_some_and(|options| options.iter().any(is_nullable))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
#[path = "strict_tests.rs"]
mod tests;
