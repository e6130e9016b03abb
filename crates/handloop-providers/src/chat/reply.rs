use std::collections::BTreeMap;

use handloop::{Content, Delta, Deltas, Finish, ModelError, Part, Response, ToolCall, Usage};
use serde_json::{Map, Value, value::RawValue};

use super::wire::{Block, CallPiece, Chunk, Piece};
use crate::{
    failure,
    json::{Writer, as_text},
    protocol::Decoder,
};

#[derive(Default)]
pub(super) struct Reply<'a> {
    origin: &'a str,
    text: String,
    reasoning: String,
    /// The field that the reasoning came in, and must go back in.
    reasoning_field: &'static str,
    reasoning_details: Vec<Map<String, Value>>,
    extra_content: Option<String>,
    calls: Vec<Call>,
    /// The latest call under each `index`, which is a key and not a position.
    by_index: BTreeMap<i64, usize>,
    usage: Usage,
    finish: Option<Finish>,
    refused: bool,
    closed: bool,
}

#[derive(Default)]
struct Call {
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<String>,
}

impl Decoder for Reply<'_> {
    fn event(&mut self, data: &str, deltas: Deltas<'_>) -> Result<bool, ModelError> {
        self.closed = data == "[DONE]";
        if !self.closed {
            self.chunk(data, deltas)?;
        }
        Ok(self.closed)
    }

    fn whole(&mut self, body: &str, deltas: Deltas<'_>) -> Result<(), ModelError> {
        self.closed = self.chunk(body, deltas)?;
        if self.closed { Ok(()) } else { Err(failure::wrong_protocol(body)) }
    }

    fn finish(self: Box<Self>) -> Option<Response> {
        let finish = match self.finish.or(self.closed.then_some(Finish::Stop))? {
            Finish::Stop if self.refused => Finish::Refused,
            finish => finish,
        };
        let usage = self.usage;
        Some(Response::new(self.into_parts()).with_finish(finish).with_usage(usage))
    }
}

impl<'a> Reply<'a> {
    pub(super) fn new(origin: &'a str) -> Self {
        Self { origin, ..Self::default() }
    }

    /// Returns whether it had a choice.
    fn chunk(&mut self, data: &str, deltas: Deltas<'_>) -> Result<bool, ModelError> {
        let chunk: Chunk<'_> =
            serde_json::from_str(data).map_err(|why| failure::unreadable(data, &why))?;
        if chunk.error.is_some() || &*chunk.object == "error" {
            return Err(failure::from_body(None, data));
        }
        if let Some(counts) = chunk.usage.or(chunk.x_groq.and_then(|groq| groq.usage)) {
            self.usage = (*counts).into();
        }
        let mut choices = chunk.choices.into_iter().flatten();
        let Some(choice) = choices.find(|choice| choice.index.unwrap_or(0) == 0) else {
            return Ok(false);
        };
        if let Some(error) = choice.error {
            return Err(failure::from_body(None, error.get()));
        }
        match (choice.delta, choice.message) {
            (Some(piece), _) => self.piece(*piece, false, deltas),
            (None, Some(message)) => self.piece(*message, true, deltas),
            (None, None) => {}
        }
        let finish = match &*choice.finish_reason {
            "" => return Ok(true),
            "stop" | "tool_calls" | "function_call" | "eos" => Finish::Stop,
            "length" | "model_length" | "max_tokens" => Finish::Truncated,
            "content_filter" => Finish::ContentFilter,
            "error" | "abort" | "insufficient_system_resource" => {
                return Err(failure::from_body(None, data));
            }
            _ => Finish::Other,
        };
        // It can come twice, and a later `stop` does not undo a cut.
        self.finish = self.finish.filter(|earlier| *earlier != Finish::Stop).or(Some(finish));
        Ok(true)
    }

    fn piece(&mut self, piece: Piece<'_>, is_whole: bool, deltas: Deltas<'_>) {
        // The same reasoning can come in several fields at once.
        let details = piece.reasoning_details.unwrap_or_default();
        let fields =
            [("reasoning_content", &*piece.reasoning_content), ("reasoning", &*piece.reasoning)];
        match fields.into_iter().find(|(_, text)| !text.is_empty()) {
            Some((field, text)) => self.think(field, text, deltas),
            None => {
                (details.iter().filter_map(|it| it.get("text").or(it.get("summary"))?.as_str()))
                    .for_each(|text| self.think("reasoning", text, deltas))
            }
        }
        details.into_iter().for_each(|detail| self.detail(detail));

        if let Some(content) = piece.content {
            self.content(content, false, deltas);
        }
        self.refused |= !piece.refusal.is_empty();
        self.say(&piece.refusal, deltas);
        for call in piece.tool_calls.into_iter().flatten() {
            self.call(call, is_whole, deltas);
        }
        if let Some(extra) = piece.extra_content {
            self.extra_content = Some(extra.get().into());
        }
    }

    fn content(&mut self, content: &RawValue, is_thought: bool, deltas: Deltas<'_>) {
        let add = |reply: &mut Self, text: &str| match is_thought {
            true => reply.think("thinking", text, deltas),
            false => reply.say(text, deltas),
        };
        if let Some(text) = as_text(content) {
            return add(self, &text);
        }
        for block in serde_json::from_str::<Vec<Block<'_>>>(content.get()).unwrap_or_default() {
            if let Some(thinking) = block.thinking.filter(|_| !is_thought) {
                self.content(thinking, true, deltas);
            }
            add(self, &block.text);
        }
    }

    fn say(&mut self, text: &str, deltas: Deltas<'_>) {
        self.text.push_str(text);
        deltas.text(text);
    }

    fn think(&mut self, field: &'static str, text: &str, deltas: Deltas<'_>) {
        self.reasoning_field = field;
        self.reasoning.push_str(text);
        deltas.send(Delta::Reasoning(text));
    }

    /// Joins the fragments of one entry of OpenRouter's `reasoning_details`, signature and all.
    fn detail(&mut self, fragment: Map<String, Value>) {
        let filled = |entry: &Map<String, Value>, key| {
            entry.get(key).and_then(Value::as_str).is_some_and(|it| !it.is_empty())
        };
        let goes_on = |entry: &&mut Map<String, Value>| {
            let same = ["type", "index"].iter().all(|key| entry.get(*key) == fragment.get(*key));
            same && !filled(entry, "signature") && !filled(entry, "data")
        };
        let Some(entry) = self.reasoning_details.last_mut().filter(goes_on) else {
            return self.reasoning_details.push(fragment);
        };
        for (key, value) in fragment {
            match (entry.get_mut(&key), value) {
                (Some(Value::String(so_far)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    so_far.push_str(&more);
                }
                (_, Value::Null) => {}
                (_, value) => _ = entry.insert(key, value),
            }
        }
    }

    fn call(&mut self, piece: CallPiece<'_>, is_whole: bool, deltas: Deltas<'_>) {
        let function = piece.function.unwrap_or_default();
        let (id, name) = (&*piece.id, &*function.name);
        let arguments = function.arguments.map(|raw| as_text(raw).unwrap_or(raw.get().into()));
        let arguments = arguments.unwrap_or_default();

        let latest = match piece.index {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.calls.len().checked_sub(1),
        };
        let differs = |old: &str, new: &str| !old.is_empty() && !new.is_empty() && old != new;
        let continued = latest.filter(|at| {
            let call = &self.calls[*at];
            // Without ids or indexes, a name and a fresh object after a whole one are another call.
            let starts_over = !name.is_empty() && arguments.starts_with('{') && call.is_complete();
            !(is_whole || differs(&call.id, id) || differs(&call.name, name) || starts_over)
        });
        let at = continued.unwrap_or_else(|| {
            self.calls.push(Call::default());
            self.by_index.extend(piece.index.map(|index| (index, self.calls.len() - 1)));
            self.calls.len() - 1
        });

        let call = &mut self.calls[at];
        if call.id.is_empty() {
            call.id = id.into();
        }
        if call.name.is_empty() && !name.is_empty() {
            call.name = name.into();
            deltas.send(Delta::Calling { index: at as u64, name });
        }
        call.arguments.push_str(&arguments);
        deltas.send(Delta::Arguments { index: at as u64, text: &arguments });
        if let Some(extra) = piece.extra_content {
            call.extra_content = Some(format!(r#"{{"extra_content":{}}}"#, extra.get()));
        }
    }

    fn into_parts(self) -> Vec<Part> {
        let with_extras = |part: Part, extras: Option<String>| match extras {
            Some(json) => part.with_extras(self.origin, json),
            None => part,
        };
        let mut parts = Vec::new();
        if !self.reasoning.is_empty() {
            let field =
                self.reasoning_details.is_empty().then(|| format!("\"{}\"", self.reasoning_field));
            parts.push(with_extras(Content::Reasoning(self.reasoning).into(), field));
        }
        let details = (!self.reasoning_details.is_empty())
            .then(|| Value::from(self.reasoning_details).to_string());
        for (key, json) in [("reasoning_details", details), ("extra_content", self.extra_content)] {
            let Some(json) = json else { continue };
            let mut field = Writer::default();
            field.raw("{").key(key).raw(&json).raw("}");
            parts.push(with_extras(Content::Opaque.into(), Some(field.into_string())));
        }
        parts.extend((!self.text.is_empty()).then(|| Part::text(self.text)));
        for Call { id, name, arguments, extra_content } in self.calls {
            let arguments = if matches!(arguments.trim(), "" | "null") { "{}" } else { &arguments };
            parts.push(with_extras(
                ToolCall::new(name, arguments).with_provider_id(id).into(),
                extra_content,
            ));
        }
        parts
    }
}

impl Call {
    fn is_complete(&self) -> bool {
        self.arguments.ends_with('}')
            && self.arguments != "{}"
            && serde_json::from_str::<&RawValue>(&self.arguments).is_ok()
    }
}
