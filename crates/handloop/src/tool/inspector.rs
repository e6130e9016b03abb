//! Finds a value's errors one reference at a time.
//!
//! Asked for all errors, jsonschema follows every alternative of a union to the bottom. In a
//! recursive schema that multiplies with each level. Its plain yes or no is quick, though. So here
//! each reference is put behind two `not`s, which ask only for that, and the caller chooses which
//! of them to follow.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use serde_json::{Value, json};

use crate::support::{json::has_more_values_than, sync::lock};

const NAME: &str = "https://schema.invalid/tool";
const LATEST_DRAFT: &str = "https://json-schema.org/draft/2020-12/schema";
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// jsonschema gathers all errors before it gives any, so a larger value is asked only for its first.
const MAX_LISTED_VALUES: usize = 1000;

pub(super) struct Inspector {
    /// The schema with its references closed. All else is where it was.
    pub(super) schema: Value,
    /// The validators made so far, by the reference to their part of the schema.
    parts: Mutex<HashMap<String, Option<Arc<Validator>>>>,
}

impl Inspector {
    pub(super) fn new(schema: &Value) -> Self {
        let mut schema = schema.clone();
        close_references(&mut schema);
        Self { schema, parts: Mutex::default() }
    }

    /// The errors of `value` under the part of the schema that `reference` leads to.
    pub(super) fn errors(&self, reference: &str, value: &Value) -> Vec<ValidationError<'static>> {
        let part = lock(&self.parts)
            .entry(reference.into())
            .or_insert_with(|| self.compile(reference).map(Arc::new))
            .clone();
        let Some(validator) = part else { return Vec::new() };
        if is_large(value) {
            return Vec::from_iter(validator.validate(value).err().map(ValidationError::to_owned));
        }
        validator.iter_errors(value).map(ValidationError::to_owned).collect()
    }

    /// The validator's options would be simpler, but they are generic. To call them is to compile
    /// all of jsonschema once more, in this crate.
    fn compile(&self, reference: &str) -> Option<Validator> {
        if reference == "#" {
            return Validator::new(&self.schema).ok();
        }
        let mut inner = self.schema.as_object()?.clone();
        let draft = inner.get("$schema").and_then(Value::as_str).unwrap_or(LATEST_DRAFT).to_owned();
        let keyword = if draft.contains("draft-04") { "id" } else { "$id" };
        let id = inner.entry(keyword).or_insert(NAME.into()).as_str()?.trim_end_matches('#');
        let target =
            if reference.starts_with('#') { format!("{id}{reference}") } else { reference.into() };
        let entrance =
            json!({"$schema": draft, "allOf": [{"$ref": target}], "definitions": {"tool": inner}});
        Validator::new(&entrance).ok()
    }
}

/// Whether only its first error is found.
pub(super) fn is_large(value: &Value) -> bool {
    has_more_values_than(value, MAX_LISTED_VALUES)
}

/// The reference behind which the real errors are, if that is all that this error says.
pub(super) fn closed_reference<'a>(error: &'a ValidationError<'_>) -> Option<&'a str> {
    let ValidationErrorKind::Not { schema } = error.kind() else { return None };
    REFERENCES.iter().find_map(|keyword| schema["not"][keyword].as_str())
}

fn close_references(schema: &mut Value) {
    if let Value::Array(items) = schema {
        items.iter_mut().for_each(close_references);
    }
    let Value::Object(keywords) = schema else { return };
    keywords.values_mut().for_each(close_references);
    for keyword in REFERENCES {
        if !keywords.get(keyword).is_some_and(Value::is_string) {
            continue;
        }
        let reference = json!({ keyword: keywords.remove(keyword) });
        // `if` decides nothing here, but tells `unevaluatedProperties` which fields are known.
        let closed = json!({ "not": { "not": reference }, "if": reference });
        if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
            parts.push(closed);
        }
    }
}
