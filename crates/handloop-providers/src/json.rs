//! Reads JSON without building trees, and passes on JSON that is already text.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de::Visitor};
use serde_json::value::{RawValue, to_raw_value};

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

/// A string field. It borrows unless it has escapes, and is empty where it is null or missing.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] Option<Borrowed<'a>>);

// serde borrows a `Cow` only where it is a field by itself.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |text| &text.0)
    }
}

/// Reads a string as bytes, which unlike text lets half of a surrogate pair through.
struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}

/// The text of a value that is a string.
pub(crate) fn as_text(raw: &RawValue) -> Option<Cow<'_, str>> {
    let inside = raw.get().strip_prefix('"')?.strip_suffix('"')?;
    if !inside.contains('\\') {
        return Some(inside.into());
    }
    let text = serde_json::Deserializer::from_str(raw.get()).deserialize_bytes(Lossy).ok()?;
    Some(text.into())
}
