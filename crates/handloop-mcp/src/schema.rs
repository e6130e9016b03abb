//! Rewrites what older drafts of JSON Schema say in another way. MCP's own draft is 2020-12.

use handloop::{Value, serde_json::Map};

type Object = Map<String, Value>;

const NAMED_SCHEMAS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// Their values are data, whatever they look like.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];

pub(crate) fn modernised(schema: &Value) -> Value {
    let mut modern = schema.clone();
    rewrite(&mut modern, schema);
    modern
}

fn rewrite(schema: &mut Value, root: &Value) {
    if let Value::Array(parts) = schema {
        return parts.iter_mut().for_each(|part| rewrite(part, root));
    }
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, value| {
        keyword != "$schema" && (!value.is_null() || DATA.contains(&keyword.as_str()))
    });
    rewrite_bound(keywords, "minimum", "exclusiveMinimum");
    rewrite_bound(keywords, "maximum", "exclusiveMaximum");
    rewrite_tuple(keywords);
    rewrite_required(keywords);
    rewrite_reference(keywords, root);
    for (keyword, value) in keywords {
        match value {
            Value::Object(named) if NAMED_SCHEMAS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|part| rewrite(part, root));
            }
            _ if DATA.contains(&keyword.as_str()) => {}
            part => rewrite(part, root),
        }
    }
}

/// In draft 4, a flag says that the bound beside it is exclusive.
fn rewrite_bound(keywords: &mut Object, bound: &str, exclusive: &str) {
    let Some(is_exclusive) = keywords.get(exclusive).and_then(Value::as_bool) else { return };
    keywords.remove(exclusive);
    if is_exclusive && let Some(limit) = keywords.remove(bound) {
        keywords.insert(exclusive.into(), limit);
    }
}

/// Up to draft 7, a tuple is a list of `items`.
fn rewrite_tuple(keywords: &mut Object) {
    if !keywords.get("items").is_some_and(Value::is_array) {
        return;
    }
    for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
        if let Some(value) = keywords.remove(old) {
            keywords.insert(new.into(), value);
        }
    }
}

/// In draft 3, each property says whether it is required.
fn rewrite_required(keywords: &mut Object) {
    if keywords.get("required").is_some_and(Value::is_boolean) {
        keywords.remove("required");
    }
    let properties = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
    let required = properties.filter(|(_, property)| property["required"] == true);
    let names: Vec<Value> = required.map(|(name, _)| name.as_str().into()).collect();
    for name in names {
        if let Value::Array(listed) = keywords.entry("required").or_insert(Value::Array(Vec::new()))
            && !listed.contains(&name)
        {
            listed.push(name);
        }
    }
}

/// A generator can rename `definitions` to `$defs`, or the other way, and miss the references.
fn rewrite_reference(keywords: &mut Object, root: &Value) {
    let Some(Value::String(reference)) = keywords.get_mut("$ref") else { return };
    let Some(pointer) = reference.strip_prefix('#') else { return };
    if root.pointer(pointer).is_some() {
        return;
    }
    let name = pointer.rsplit('/').next().unwrap_or_default();
    let places = ["$defs", "definitions"].map(|folder| format!("/{folder}/{name}"));
    if let Some(place) = places.iter().find(|place| root.pointer(place).is_some()) {
        *reference = format!("#{place}");
    }
}
