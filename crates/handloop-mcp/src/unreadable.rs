//! The SDK passes over a reply that it cannot parse, and its call then waits until it times out.
//! Here such a reply becomes an error for that call.

use handloop::{Value, json, serde_json};
use rmcp::model::ServerJsonRpcMessage;

/// No server's own error has this code, which is outside JSON-RPC's ranges.
const CODE: i32 = i32::MIN;

/// The error to pass on in the place of a message, if that is a reply that cannot be read.
pub(crate) fn replacement(message: &[u8]) -> Option<String> {
    let message = message.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message);
    let why = serde_json::from_slice::<ServerJsonRpcMessage>(message).err()?;
    let error = json!({ "code": CODE, "message": format!("its reply cannot be read: {why}") });
    Some(json!({ "jsonrpc": "2.0", "id": reply_id(message)?, "error": error }).to_string())
}

/// The id of a reply. It goes only by quotes and brackets, since the rest is not JSON.
fn reply_id(message: &[u8]) -> Option<Value> {
    let (mut id, mut is_reply, mut depth) = (None, false, 0_usize);
    let mut rest = message;
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => {
                let (text, after) = split_string(rest);
                rest = after;
                let Some(value) = rest.trim_ascii_start().strip_prefix(b":") else { continue };
                match text {
                    _ if depth != 1 => {}
                    b"result" | b"error" => is_reply = true,
                    b"id" => id = first_value(value),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    id.filter(|id| is_reply && (id.is_number() || id.is_string()))
}

/// What comes before a string's closing quote, and what comes after it.
fn split_string(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => return (&bytes[..at], &bytes[at + 1..]),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    (bytes, &[])
}

fn first_value(bytes: &[u8]) -> Option<Value> {
    serde_json::Deserializer::from_slice(bytes).into_iter().next()?.ok()
}
