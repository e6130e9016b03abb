//! Writes and reads JSON without building trees, since both happen for each message and delta.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, de::Visitor};
use serde_json::{Map, Value, value::RawValue};

/// JSON text that is being written. It puts in the commas.
#[derive(Debug, Default)]
pub(crate) struct Writer {
    pub(crate) bytes: Vec<u8>,
}

impl Writer {
    fn comma(&mut self) {
        if !matches!(self.bytes.last(), None | Some(b'{' | b'[' | b':' | b',')) {
            self.bytes.push(b',');
        }
    }

    /// Begins a value or a member with text that is already JSON, such as `{"role":"user"`.
    pub(crate) fn open(&mut self, json: &str) -> &mut Self {
        self.comma();
        self.raw(json)
    }

    /// Goes on with text that is already JSON.
    pub(crate) fn raw(&mut self, json: &str) -> &mut Self {
        self.bytes.extend_from_slice(json.as_bytes());
        self
    }

    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
        self.comma();
        self.bytes.reserve(text.len() + text.len() / 8);
        // Writing a string to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.bytes, text);
        self
    }

    pub(crate) fn key(&mut self, key: &str) -> &mut Self {
        self.string(key).raw(":")
    }

    pub(crate) fn field(&mut self, key: &str, text: &str) -> &mut Self {
        self.key(key).string(text)
    }

    /// Adds the members of an object that is already JSON text.
    pub(crate) fn members(&mut self, object: &str) -> &mut Self {
        let inside = object.trim().strip_prefix('{').and_then(|it| it.strip_suffix('}'));
        match inside.map(str::trim) {
            None | Some("") => self,
            Some(members) => self.open(members),
        }
    }

    pub(crate) fn into_string(self) -> String {
        String::from_utf8(self.bytes).unwrap_or_default()
    }
}

/// Lays `changes` over `base` as a JSON merge patch: objects merge, and null removes. Nulls that
/// are in `base` go too, so a setting that is unset can be written as `None`.
pub(crate) fn merged(base: Value, changes: &Map<String, Value>) -> Value {
    let mut object = match base {
        Value::Object(object) => object,
        _ => Map::new(),
    };
    for (key, change) in changes {
        let old = object.remove(key).unwrap_or_default();
        let new = change.as_object().map_or_else(|| change.clone(), |inner| merged(old, inner));
        object.insert(key.clone(), new);
    }
    object.retain(|_, value| !value.is_null());
    object.into()
}

/// An object without its nulls, or null if nothing else is in it.
pub(crate) fn filled(object: Value) -> Value {
    Some(merged(object, &Map::new()))
        .filter(|it| *it != Value::Object(Map::new()))
        .unwrap_or_default()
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
    match inside.contains('\\') {
        true => serde_json::Deserializer::from_str(raw.get())
            .deserialize_bytes(Lossy)
            .ok()
            .map(Cow::Owned),
        false => Some(Cow::Borrowed(inside)),
    }
}

/// Opens a request's body with its settings and the host's extra fields, which win.
pub(crate) fn open_body(settings: Value, extra_fields: &Map<String, Value>) -> Writer {
    let mut fields = merged(settings, extra_fields);
    fields.as_object_mut().map(|fields| fields.remove("tools"));
    let mut writer = Writer::default();
    writer.raw("{").members(&fields.to_string());
    writer
}

impl Writer {
    /// Writes the list of tools, the host's own after the loop's. Providers refuse an empty one.
    pub(crate) fn tools<T>(
        &mut self,
        tools: &[T],
        extra_fields: &Map<String, Value>,
        write: impl Fn(&mut Self, &T),
    ) {
        let extra = extra_fields.get("tools").and_then(Value::as_array).map_or(&[][..], |it| it);
        if tools.len() + extra.len() > 0 {
            self.key("tools").raw("[");
            tools.iter().for_each(|tool| write(self, tool));
            extra.iter().for_each(|tool| _ = self.open(&tool.to_string()));
            self.raw("]");
        }
    }
}
