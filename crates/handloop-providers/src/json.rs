//! Reads JSON without building trees, and passes on JSON that is already text.

use std::borrow::Cow;

use handloop::ToolCall;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

/// A value that is sent exactly as it was written.
pub(crate) type Raw<'a> = Cow<'a, RawValue>;

/// An object's members in their order, to be flattened into another.
pub(crate) type Members<'a> = IndexMap<String, &'a RawValue>;

/// Text that is not JSON becomes an empty object, so that it cannot break the body around it.
pub(crate) fn raw(text: &str) -> Raw<'_> {
    match serde_json::from_str(text) {
        Ok(value) => Cow::Borrowed(value),
        Err(_) => Cow::Owned(encode(&Members::new())),
    }
}

/// The members of an object, such as a part's extras. Anything else has none.
pub(crate) fn members(object: Option<&str>) -> Members<'_> {
    object.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// Encoding fails only for a map whose keys are not strings, and we have none.
pub(crate) fn encode(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).unwrap_or_default()
}

/// An object with one member, as text.
pub(crate) fn object_of(key: &str, value: impl Serialize) -> String {
    encode(&IndexMap::from([(key, value)])).get().into()
}

/// A call's arguments as a request may carry them. Providers refuse anything but an object.
pub(crate) fn arguments(call: &ToolCall) -> &str {
    let parsed = serde_json::from_str::<Map<String, Value>>(call.arguments());
    if parsed.is_ok() { call.arguments() } else { "{}" }
}

/// Reads a field that the reply can do without. A value of the wrong kind counts as missing.
pub(crate) fn optional<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let raw = <&RawValue>::deserialize(deserializer)?;
    Ok(serde_json::from_str(raw.get()).ok())
}

/// Reads an `error` field. Some servers send an empty one when all is well.
pub(crate) fn error<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    let raw = <&RawValue>::deserialize(deserializer)?;
    let is_empty = matches!(raw.get(), "null" | "false" | "0" | "{}" | "[]" | "\"\"");
    Ok((!is_empty).then_some(raw))
}

/// A string field. It borrows unless it has escapes, and is empty where it is anything else.
#[derive(Debug, Default)]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(as_text(<&RawValue>::deserialize(deserializer)?).unwrap_or_default()))
    }
}

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The text of a value that is a string.
pub(crate) fn as_text(raw: &RawValue) -> Option<Cow<'_, str>> {
    let inside = raw.get().strip_prefix('"')?.strip_suffix('"')?;
    if !inside.contains('\\') {
        return Some(inside.into());
    }
    serde_json::from_str::<String>(raw.get()).ok().map(Cow::Owned)
}
