//! Strict reading of JSON text.

use serde_json::Value;

/// The deepest nesting that arguments may have. It leaves room for a record or a request around
/// them, inside serde_json's limit of 128.
pub(crate) const MAX_DEPTH: usize = 64;

/// The object that `text` holds, if it is plain JSON that is not too deep and repeats no key.
pub(crate) fn object(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(text).ok()?;
    if !value.is_object() || depth(&value) > MAX_DEPTH {
        return None;
    }
    // serde_json keeps the last of two values for a key, which shows as a missing member.
    if members(&value) != colons(text) {
        return None;
    }
    Some(value)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|object| object.values());
    value.as_array().into_iter().flatten().chain(fields)
}

pub(crate) fn depth(value: &Value) -> usize {
    children(value).map(|child| depth(child) + 1).max().unwrap_or(0)
}

/// The value, or its JSON as a string if it is too deep for a record around it to be read back.
pub(crate) fn storable(value: Value) -> Value {
    if depth(&value) > MAX_DEPTH { value.to_string().into() } else { value }
}

/// Whether more than `most` values are inside it, at any depth. It looks at no more than that.
pub(crate) fn has_more_values_than(value: &Value, most: usize) -> bool {
    let (mut waiting, mut count) = (vec![value], 0);
    while let Some(next) = waiting.pop() {
        for child in children(next) {
            count += 1;
            if count > most {
                return true;
            }
            waiting.push(child);
        }
    }
    false
}

/// Roughly the bytes that a copy of the value takes.
pub(crate) fn rough_size(value: &Value) -> usize {
    const EACH: usize = 100;
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(rough_size).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| name.len() + rough_size(field)).sum()
        }
        _ => 0,
    };
    EACH + inside
}

fn members(value: &Value) -> usize {
    value.as_object().map_or(0, |object| object.len()) + children(value).map(members).sum::<usize>()
}

/// Counts the colons outside strings in valid JSON.
fn colons(text: &str) -> usize {
    let (mut count, mut quoted) = (0, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'"' => quoted = !quoted,
            b':' if !quoted => count += 1,
            _ => {}
        }
    }
    count
}

/// Whether it holds a number such as `90.0`: an integer to JSON Schema, but not to serde.
pub(crate) fn has_whole_float(value: &Value) -> bool {
    let whole = value.is_f64() && value.as_f64().is_some_and(|number| number.fract() == 0.0);
    whole || children(value).any(has_whole_float)
}

/// For a count that is left out of the stored form when there is none.
pub(crate) fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}
