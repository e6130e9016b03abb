//! What a JSON Schema says about the type of a value.

use serde_json::Value;

use super::node::Node;
use crate::support::iter::only;

/// References can form a circle, so only this many are followed.
const MAX_REFERENCES: usize = 8;
/// How deep a union of unions is opened.
const MAX_UNION_DEPTH: usize = 3;

/// The schema that `schema` refers to or is the only part of, or else itself.
pub(super) fn resolve<'a>(mut schema: &'a Value, root: &'a Value) -> &'a Value {
    for _ in 0..MAX_REFERENCES {
        if let Some(reference) = schema["$ref"].as_str()
            && let Some(pointer) = reference.strip_prefix('#')
            && let Some(target) = root.pointer(pointer)
        {
            schema = target;
        } else if schema.get("type").is_none()
            && let Some(part) = only(elements(&schema["allOf"]))
        {
            schema = part;
        } else {
            break;
        }
    }
    schema
}

/// The alternatives that a schema offers, or else the schema itself.
pub(super) fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let is_union =
        |schema: &&Value| schema.get("type").is_none() && branches(schema).next().is_some();
    let mut options = vec![resolve(schema, root)];
    for _ in 0..MAX_UNION_DEPTH {
        let (unions, plain): (Vec<_>, _) = options.into_iter().partition(is_union);
        options = plain;
        options.extend(unions.into_iter().flat_map(branches).map(|branch| resolve(branch, root)));
    }
    options
}

/// The items of an array. Any other value has none.
pub(super) fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(super) fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    elements(&schema["anyOf"]).chain(elements(&schema["oneOf"]))
}

pub(super) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    elements(&schema["required"]).filter_map(Value::as_str)
}

/// The values of an `enum` or a `const`.
pub(super) fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    elements(&schema["enum"]).chain(schema.get("const"))
}

/// Whether the schema allows the type with this name.
pub(super) fn allows_type(schema: &Value, name: &str) -> bool {
    match &schema["type"] {
        Value::Null if choices(schema).next().is_some() => {
            choices(schema).any(|choice| type_name(choice) == name)
        }
        Value::Null => true,
        Value::Array(types) => types.iter().any(|allowed| allowed == name),
        allowed => allowed == name,
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Whether the schema allows the type that the node has.
pub(super) fn has_type(schema: &Value, node: &Node) -> bool {
    match node {
        Node::Null => allows_type(schema, "null"),
        Node::Bool(_) => allows_type(schema, "boolean"),
        Node::Number(_) => allows_type(schema, "number") || allows_type(schema, "integer"),
        Node::String(_) => allows_type(schema, "string"),
        Node::Array(_) => allows_type(schema, "array"),
        Node::Object(_) => allows_type(schema, "object"),
    }
}

pub(super) fn allows_text(schema: &Value, text: &str) -> bool {
    choices(schema).next().is_none() || choices(schema).any(|choice| choice == text)
}
