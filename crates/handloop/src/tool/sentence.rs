//! Puts one error of a value into words.

use jsonschema::{
    ValidationError,
    error::{TypeKind, ValidationErrorKind as Kind},
};
use serde_json::Value;

use crate::wording::{excerpt, list};

/// A longer list of values or fields is cut. The model has all of it in the schema.
const MAX_LISTED: usize = 30;

/// `pointer` leads from the arguments to the value, and `root` is the whole schema.
pub(super) fn about(error: &ValidationError<'_>, pointer: &str, root: &Value) -> String {
    let path = field_path(pointer);
    let inside = |name: &str| match path.as_str() {
        "" => format!("`{}`", excerpt(name)),
        path => format!("`{path}.{}`", excerpt(name)),
    };
    let keyword = error.schema_path().as_str();
    let holder = keyword.rsplit_once('/').and_then(|(holder, _)| root.pointer(holder));
    let properties = holder.map_or(&Value::Null, |schema| &schema["properties"]);
    let subject = subject(pointer);
    let must = |rule: String| format!("{subject} must {rule}, not {}", shown(error.instance()));
    let size =
        |rule: String| format!("{subject} must have {rule}, not {}", length(error.instance()));

    match error.kind() {
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            let about = properties[name]["description"].as_str();
            let about = about.map(|about| format!(" ({})", about.trim_end_matches('.')));
            format!("{} is required but missing{}", inside(name), about.unwrap_or_default())
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let names = first_of(unexpected.iter().map(|name| inside(name)));
            match properties.as_object() {
                Some(known) if !known.is_empty() => {
                    format!("{names}: no such field. The fields are: {}", first_of(known.keys()))
                }
                _ => format!("{names}: no such field"),
            }
        }
        Kind::FalseSchema => format!("{subject} is not allowed here"),
        Kind::Type { kind } => must(format!("be {}", types(kind))),
        Kind::Enum { options } => {
            let options = options.as_array().map_or(&[][..], Vec::as_slice);
            none_of(options.iter().map(Value::to_string).collect(), error.instance(), pointer)
        }
        Kind::Constant { expected_value } => must(format!("be {expected_value}")),
        Kind::Maximum { limit } => must(format!("be at most {limit}")),
        Kind::Minimum { limit } => must(format!("be at least {limit}")),
        Kind::ExclusiveMaximum { limit } => must(format!("be less than {limit}")),
        Kind::ExclusiveMinimum { limit } => must(format!("be more than {limit}")),
        Kind::Pattern { pattern } => must(format!("match the regex {pattern}")),
        Kind::MaxLength { limit } => size(format!("at most {limit} characters")),
        Kind::MinLength { limit } => size(format!("at least {limit} characters")),
        Kind::MaxItems { limit } => size(format!("at most {limit} items")),
        Kind::MinItems { limit } => size(format!("at least {limit} items")),
        _ => format!("{subject}: {}", error.masked_with("the value")),
    }
}

/// Says that a value is none of the options. Of a long list it names those most like the value.
pub(super) fn none_of(mut options: Vec<String>, value: &Value, pointer: &str) -> String {
    const NEAREST: usize = 3;
    let (subject, given, count) = (subject(pointer), shown(value), options.len());
    if count <= MAX_LISTED {
        return format!("{subject} must be one of {}, not {given}", list(options));
    }
    let written = excerpt(value.as_str().unwrap_or_default()).to_lowercase();
    options.sort_by_cached_key(|option| {
        strsim::levenshtein(&written, &excerpt(option).to_lowercase())
    });
    let nearest = list(&options[..NEAREST]);
    format!("{subject} must be one of the schema's {count} values, such as {nearest}, not {given}")
}

pub(super) fn too_large(pointer: &str) -> String {
    let subject = subject(pointer);
    format!("{subject} does not fit the schema, and is too large to say where. Send less at once")
}

pub(super) fn subject(pointer: &str) -> String {
    if pointer.is_empty() { "the arguments".into() } else { format!("`{}`", field_path(pointer)) }
}

fn first_of(items: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    let count = items.len();
    let listed = list(items.take(MAX_LISTED));
    if count > MAX_LISTED { format!("{listed} and {} more", count - MAX_LISTED) } else { listed }
}

pub(super) fn types(kind: &TypeKind) -> String {
    let named = |name: String| match name.as_str() {
        "null" => name,
        "array" | "integer" | "object" => format!("an {name}"),
        _ => format!("a {name}"),
    };
    match kind {
        TypeKind::Single(only) => named(only.to_string()),
        TypeKind::Multiple(all) => {
            all.iter().map(|one| named(one.to_string())).collect::<Vec<_>>().join(" or ")
        }
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        Value::String(text) => format!("the string {}", Value::from(excerpt(text))),
        scalar => scalar.to_string(),
    }
}

fn length(value: &Value) -> usize {
    let items = value.as_array().map_or(0, Vec::len);
    value.as_str().map_or(items, |text| text.chars().count())
}

/// Turns the pointer `/edits/1/old_text` into `edits[1].old_text`.
fn field_path(pointer: &str) -> String {
    let mut path = String::new();
    for segment in pointer.split('/').skip(1) {
        let segment = excerpt(&segment.replace("~1", "/").replace("~0", "~"));
        match segment.parse::<usize>() {
            Ok(index) => path += &format!("[{index}]"),
            Err(_) if path.is_empty() => path = segment,
            Err(_) => path += &format!(".{segment}"),
        }
    }
    path
}
