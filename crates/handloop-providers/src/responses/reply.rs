//! The response is built from finished items. Deltas are only shown, since some servers send none.

use std::collections::BTreeMap;

use handloop::{Content, Delta, Deltas, Finish, ModelError, Part, Response, ToolCall, Usage, json};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    failure,
    json::{Text, as_text},
    protocol::Decoder,
};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    output_index: Option<usize>,
    delta: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Whole<'a> {
    status: Text<'a>,
    output: Option<Vec<&'a RawValue>>,
    incomplete_details: Value,
    usage: Value,
    error: Option<&'a RawValue>,
}

#[derive(Default)]
pub(super) struct Reply<'a> {
    origin: &'a str,
    parts: BTreeMap<usize, Part>,
    usage: Usage,
    finish: Option<Finish>,
    /// What an item says about the ending: that it was a refusal, or a call was cut off.
    sign: Option<Finish>,
}

impl Decoder for Reply<'_> {
    fn event(&mut self, data: &str, deltas: Deltas<'_>) -> Result<bool, ModelError> {
        if data == "[DONE]" {
            return Ok(true);
        }
        let event: Event<'_> = parse(data)?;
        if event.error.is_some() || &*event.r#type == "error" {
            return Err(failure::from_body(None, data));
        }
        let delta = event.delta.and_then(as_text).unwrap_or_default();
        let index = event.output_index.unwrap_or(self.parts.len()) as u64;
        match (event.r#type.trim_start_matches("response."), event.item, event.response) {
            ("output_text.delta" | "refusal.delta", ..) => deltas.text(&delta),
            ("reasoning_summary_text.delta" | "reasoning_text.delta", ..) => {
                deltas.send(Delta::Reasoning(&delta))
            }
            ("function_call_arguments.delta", ..) => {
                deltas.send(Delta::Arguments { index, text: &delta })
            }
            ("output_item.added", Some(item), _) => {
                let item: Value = parse(item.get())?;
                let name = item["name"].as_str().filter(|_| item["type"] == "function_call");
                name.inspect(|name| deltas.send(Delta::Calling { index, name }));
            }
            ("output_item.done", Some(item), _) => self.item(index as usize, item)?,
            ("completed" | "incomplete" | "failed", _, Some(whole)) => {
                return self.end(whole.get()).map(|_| true);
            }
            _ => {}
        }
        Ok(false)
    }

    fn whole(&mut self, body: &str, deltas: Deltas<'_>) -> Result<(), ModelError> {
        if !self.end(body)? {
            return Err(failure::wrong_protocol(body));
        }
        for part in self.parts.values() {
            if let Content::Text(text) = part.content() {
                deltas.text(text);
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Option<Response> {
        let finish = self.sign.filter(|_| self.finish == Some(Finish::Stop)).or(self.finish)?;
        Some(Response::new(self.parts.into_values()).with_finish(finish).with_usage(self.usage))
    }
}

fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|why| failure::unreadable(data, &why))
}

impl<'a> Reply<'a> {
    pub(super) fn new(origin: &'a str) -> Self {
        Self { origin, ..Self::default() }
    }

    /// Takes the closing response, and says whether it had an `output`.
    fn end(&mut self, data: &str) -> Result<bool, ModelError> {
        let whole: Whole<'_> = parse(data)?;
        if whole.error.is_some() || matches!(&*whole.status, "failed" | "cancelled") {
            return Err(failure::from_body(None, data));
        }
        // Its copy of the items can be empty, so it only fills in those that never finished.
        for (index, item) in whole.output.iter().flatten().enumerate().skip(self.parts.len()) {
            self.item(index, item)?;
        }
        self.finish = Some(match (&*whole.status, whole.incomplete_details["reason"].as_str()) {
            (_, Some("content_filter")) => Finish::ContentFilter,
            ("incomplete", _) | (_, Some("max_output_tokens")) => Finish::Truncated,
            _ => Finish::Stop,
        });
        let count = |pointer| whole.usage.pointer(pointer).and_then(Value::as_u64);
        (self.usage.input, self.usage.output) = (count("/input_tokens"), count("/output_tokens"));
        self.usage.cached_input = count("/input_tokens_details/cached_tokens");
        self.usage.cache_write = count("/input_tokens_details/cache_write_tokens");
        self.usage.reasoning = count("/output_tokens_details/reasoning_tokens");
        Ok(whole.output.is_some())
    }

    fn item(&mut self, index: usize, raw: &RawValue) -> Result<(), ModelError> {
        let item: Value = parse(raw.get())?;
        let text = |key: &str| item[key].as_str().unwrap_or_default();
        let pieces = |key: &str| item[key].as_array().into_iter().flatten();
        let words = |key| {
            pieces(key)
                .filter_map(|it| it["text"].as_str().or(it["refusal"].as_str()))
                .collect::<String>()
        };
        let (part, extras): (Part, _) = match text("type") {
            "message" => {
                self.sign = pieces("content")
                    .any(|it| it["type"] == "refusal")
                    .then_some(Finish::Refused)
                    .or(self.sign);
                let annotations: Vec<_> = pieces("content")
                    .filter_map(|it| it["annotations"].as_array())
                    .flatten()
                    .collect();
                let kept = json!({"id": item["id"], "status": item["status"], "phase": item["phase"], "annotations": annotations});
                (Part::text(words("content")), Some(kept.to_string()))
            }
            "function_call" => {
                self.sign =
                    (text("status") == "incomplete").then_some(Finish::Truncated).or(self.sign);
                let arguments = match &item["arguments"] {
                    object @ Value::Object(_) => &object.to_string(),
                    _ if matches!(text("arguments").trim(), "" | "null") => "{}",
                    _ => text("arguments"),
                };
                let call = ToolCall::new(text("name"), arguments).with_provider_id(text("call_id"));
                (call.into(), item["id"].as_str().map(|id| json!({ "id": id }).to_string()))
            }
            "reasoning" => {
                let (summary, content) = (words("summary"), words("content"));
                // With only an id, it points at something that the server was told not to keep.
                let can_go_back = !text("encrypted_content").is_empty() || !content.is_empty();
                let thought = if summary == content { summary } else { summary + &content };
                (Content::Reasoning(thought).into(), can_go_back.then(|| raw.get().into()))
            }
            _ => (Content::Opaque.into(), Some(raw.get().into())),
        };
        self.parts.insert(
            index,
            extras.into_iter().fold(part, |part, it| part.with_extras(self.origin, it)),
        );
        Ok(())
    }
}
