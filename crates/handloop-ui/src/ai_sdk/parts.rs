//! What the stream and the stored messages say alike.

use handloop::{Media, ToolResult, Value, json};

use crate::{attachment, wait::Need};

/// The id of a turn's answer. A client's copy says by it which turn it means.
pub(super) fn message_id(chat: &str, turn: usize) -> String {
    format!("{chat}-{turn}")
}

pub(super) fn turn_of(chat: &str, message_id: &str) -> Option<usize> {
    message_id.strip_prefix(chat)?.strip_prefix('-')?.parse().ok()
}

pub(super) fn file(media: &Media) -> Value {
    json!({"type": "file", "mediaType": media.media_type(), "url": attachment::to_url(media)})
}

/// A page that draws a result wants its fields, so an object or an array is sent as one.
pub(super) fn output(result: &ToolResult) -> Value {
    match serde_json::from_str(result.text()) {
        Ok(structured @ (Value::Object(_) | Value::Array(_))) => structured,
        _ => result.text().into(),
    }
}

/// What a person is asked, if they are.
pub(super) fn descriptor(need: &Need) -> Option<Value> {
    match need {
        Need::Approval { reason } => Some(json!({ "reason": reason })),
        Need::Answers(form) => Some(json!({"question": form.question(), "schema": form.schema()})),
        Need::Result | Need::Host => None,
    }
}
