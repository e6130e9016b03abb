//! Asks a server that runs open weights how many parameters its model has.

use serde_json::Value;

use crate::{
    ollama,
    sender::Sender,
    target::{Quirk, Target},
};

pub(crate) fn is_told(target: &Target) -> bool {
    target.has(Quirk::Ollama) || target.has(Quirk::LlamaCpp)
}

/// The outer `None` if the server gave no answer, as while it starts. The inner if it does not say.
pub(crate) async fn ask(sender: &Sender, target: &Target) -> Option<Option<u64>> {
    let is_ollama = target.has(Quirk::Ollama);
    let path = if is_ollama { "../../api/tags" } else { "../models" };
    let listed = sender.transport.get(path, sender.headers.clone()).await?;
    if listed["error"]["code"] == 503 {
        return None;
    }
    let read = if is_ollama { from_ollama } else { from_llama_cpp };
    Some(read(&listed, &target.model))
}

/// It gives a size as `3.1B` or `134.52M`.
fn from_ollama(listed: &Value, name: &str) -> Option<u64> {
    let size = ollama::entry(listed, name)?["details"]["parameter_size"].as_str()?;
    let (number, unit) = [("T", 1e12), ("B", 1e9), ("M", 1e6)]
        .into_iter()
        .find_map(|(letter, unit)| Some((size.strip_suffix(letter)?, unit)))?;
    Some((number.parse::<f64>().ok()? * unit) as u64)
}

/// A server with one model takes any name for it.
fn from_llama_cpp(listed: &Value, name: &str) -> Option<u64> {
    let models = listed["data"].as_array()?;
    let model = models.iter().find(|model| models.len() == 1 || model["id"] == name)?;
    model["meta"]["n_params"].as_u64()
}
