//! Says what is wrong with arguments, in words that let a model put all of it right at once.

use jsonschema::{
    ValidationError, Validator,
    error::{TypeKind, ValidationErrorKind as Kind},
};
use serde_json::Value;

use crate::wording::{excerpt, list};

const MAX_PROBLEMS: usize = 20;

/// One line for each problem.
pub(super) fn describe(validator: &Validator, schema: &Value, arguments: &Value) -> Vec<String> {
    let mut errors = validator.iter_errors(arguments);
    let mut lines = Vec::new();
    for error in errors.by_ref().take(MAX_PROBLEMS) {
        explain(&error, schema, &mut lines);
    }
    let unlisted = errors.count() + lines.len().saturating_sub(MAX_PROBLEMS);
    lines.truncate(MAX_PROBLEMS);
    if unlisted > 0 {
        lines.push(format!("and {unlisted} more problems"));
    }
    lines
}

fn explain(error: &ValidationError<'_>, root: &Value, lines: &mut Vec<String>) {
    let path = field_path(error.instance_path().as_str());
    let inside = |name: &str| match path.as_str() {
        "" => format!("`{}`", excerpt(name)),
        path => format!("`{path}.{}`", excerpt(name)),
    };
    let keyword = error.schema_path().as_str();
    let holder = keyword.rsplit_once('/').and_then(|(holder, _)| root.pointer(holder));
    let properties = holder.map_or(&Value::Null, |schema| &schema["properties"]);
    let unknown = |names: &mut dyn Iterator<Item = &String>| {
        let names = list(names.take(MAX_PROBLEMS).map(|name| inside(name)));
        match properties.as_object().filter(|known| !known.is_empty()) {
            Some(known) => {
                format!("{names}: no such field. The fields are: {}", list(known.keys()))
            }
            None => format!("{names}: no such field"),
        }
    };
    let subject = if path.is_empty() { "the arguments".into() } else { format!("`{path}`") };
    let must = |rule: String| format!("{subject} must {rule}, not {}", shown(error.instance()));
    let size =
        |rule: String| format!("{subject} must have {rule}, not {}", length(error.instance()));

    let line = match error.kind() {
        Kind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            let about = properties[name]["description"].as_str();
            let about = about.map(|about| format!(" ({})", about.trim_end_matches('.')));
            format!("{} is required but missing{}", inside(name), about.unwrap_or_default())
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            unknown(&mut unexpected.iter())
        }
        Kind::FalseSchema => format!("{subject} is not allowed here"),
        Kind::Type { kind } => must(format!("be {}", types(kind))),
        Kind::Enum { options } => must(one_of(options.as_array().into_iter().flatten())),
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
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            if let Some(options) = options(error, context) {
                must(format!("be one of {}", list(options)))
            } else {
                let nearest = context.iter().min_by_key(|errors| distance(error, errors));
                for error in nearest.into_iter().flatten() {
                    explain(error, root, lines);
                }
                return;
            }
        }
        _ => format!("{subject}: {}", error.masked_with("the value")),
    };
    lines.push(line);
}

/// What each alternative wants, if all of them turn the value down as a whole.
fn options(
    error: &ValidationError<'_>,
    branches: &[Vec<ValidationError<'_>>],
) -> Option<Vec<String>> {
    branches.iter().map(|errors| wanted_by_branch(error, errors)).collect()
}

/// The values, or else the types, that one alternative wants in the place of the whole value.
fn wanted_by_branch(error: &ValidationError<'_>, errors: &[ValidationError<'_>]) -> Option<String> {
    let mut wanted_types = None;
    for inner in errors.iter().filter(|inner| inner.instance_path() == error.instance_path()) {
        match inner.kind() {
            Kind::Constant { expected_value } => return Some(expected_value.to_string()),
            Kind::Enum { options } => return options.as_array().map(list),
            Kind::Type { kind } if wanted_types.is_none() => wanted_types = Some(types(kind)),
            _ => {}
        }
    }
    wanted_types
}

/// How far a value is from one alternative. The wrong type or tag means that another was meant.
fn distance(error: &ValidationError<'_>, errors: &[ValidationError<'_>]) -> usize {
    let weight = |inner: &ValidationError<'_>| match inner.kind() {
        Kind::Type { .. } if inner.instance_path() == error.instance_path() => 10_000,
        Kind::Constant { .. } => 100,
        _ => 1,
    };
    errors.iter().map(weight).sum()
}

fn one_of<'a>(options: impl Iterator<Item = &'a Value>) -> String {
    format!("be one of {}", list(options))
}

fn types(kind: &TypeKind) -> String {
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
