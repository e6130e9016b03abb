//! Reads a reply that was asked for as a JSON object.

use handloop::serde_json::Deserializer;
use serde::de::DeserializeOwned;

/// Where a server does not enforce the schema, a fence or prose can stand around the object.
pub(crate) fn filled<T: DeserializeOwned>(reply: &str) -> Option<T> {
    Deserializer::from_str(&reply[reply.find('{')?..]).into_iter().next()?.ok()
}
