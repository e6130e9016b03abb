use handloop::{Content, Delta, Deltas, Finish, ModelError, Part, Response, Status, Usage};
use serde_json::{Map, Value, value::RawValue};

use super::{
    calls::{Calls, Extent},
    pattern::{Kind, Pattern},
    wire::{Block, CallPiece, Chunk, Function, Piece},
};
use crate::{
    ending, failure,
    hosted::{SEARCH, annotated, pages},
    json::{as_text, object_of},
    labels::Labels,
    protocol::{Decoder, Stream},
};

#[derive(Default)]
pub(super) struct ChatDecoder<'a> {
    origin: &'a str,
    /// Other servers have a `cost` too, in units of their own.
    knows_cost: bool,
    text: String,
    annotations: Vec<Value>,
    reasoning: String,
    /// The field that the reasoning came in, and must go back in.
    reasoning_field: &'static str,
    reasoning_details: Vec<Map<String, Value>>,
    extra_content: Option<String>,
    calls: Calls,
    usage: Usage,
    labels: Labels,
    finish: Option<Finish>,
    has_choice: bool,
    has_refusal: bool,
    is_closed: bool,
    /// The pattern of the latest event.
    pattern: Option<Pattern>,
}

impl Decoder for ChatDecoder<'_> {
    fn event(&mut self, data: &str, deltas: Deltas<'_>) -> Result<Stream, ModelError> {
        if data == "[DONE]" {
            self.calls.announce(deltas);
            self.is_closed = true;
            return Ok(Stream::Closed);
        }
        if let Some(pattern) = &self.pattern
            && let Some(text) = pattern.text_of(data)
        {
            self.add(pattern.kind, text, deltas);
            return Ok(Stream::Open);
        }
        let chunk = failure::parse(data)?;
        self.pattern = Pattern::of(data, &chunk);
        self.chunk(chunk, data, deltas)?;
        Ok(Stream::Open)
    }

    fn whole(&mut self, body: &str, deltas: Deltas<'_>) -> Result<(), ModelError> {
        self.chunk(failure::parse(body)?, body, deltas)?;
        if !self.has_choice {
            return Err(failure::wrong_protocol(body));
        }
        self.calls.announce(deltas);
        self.is_closed = true;
        Ok(())
    }

    fn finish(self: Box<Self>) -> Option<Response> {
        let finish = match self.finish {
            None if !self.is_closed => return None,
            None | Some(Finish::Stop) if self.has_refusal => Finish::Refused,
            finish => finish.unwrap_or(Finish::Stop),
        };
        let (usage, labels) = (self.usage, self.labels.clone());
        Some(labels.put_on(Response::new(self.into_parts()).with_finish(finish).with_usage(usage)))
    }
}

impl<'a> ChatDecoder<'a> {
    pub(super) fn new(origin: &'a str, knows_cost: bool) -> Self {
        Self { origin, knows_cost, ..Self::default() }
    }

    /// Takes the text of an event that fits the latest one's pattern.
    fn add(&mut self, kind: Kind, text: &RawValue, deltas: Deltas<'_>) {
        match kind {
            Kind::Content => self.content(text, deltas),
            Kind::Reasoning(field) => self.think(field, &as_text(text).unwrap_or_default(), deltas),
            Kind::Arguments(index) => {
                let function = Some(Function { arguments: Some(text), ..Function::default() });
                let call = CallPiece { index, function, ..CallPiece::default() };
                self.calls.add(call, Extent::Fragment, deltas);
            }
        }
    }

    fn chunk(
        &mut self,
        chunk: Chunk<'_>,
        data: &str,
        deltas: Deltas<'_>,
    ) -> Result<(), ModelError> {
        if chunk.error.is_some() || &*chunk.object == "error" {
            return Err(failure::from_body(None, data));
        }
        self.labels.note(&chunk.id, &chunk.model);
        if let Some(counts) = chunk.usage.or(chunk.x_groq.and_then(|groq| groq.usage)) {
            let charged = counts.charged().filter(|_| self.knows_cost);
            self.usage = (*counts).into();
            if let Some(cost) = charged {
                self.usage = self.usage.with_cost(cost);
            }
        }
        let mut choices = chunk.choices.into_iter().flatten();
        let Some(choice) = choices.find(|choice| choice.index.unwrap_or(0) == 0) else {
            return Ok(());
        };
        self.has_choice = true;
        if let Some(error) = choice.error {
            return Err(failure::from_body(None, error.get()));
        }
        if let Some(delta) = choice.delta {
            self.piece(*delta, Extent::Fragment, deltas);
        } else if let Some(message) = choice.message {
            self.piece(*message, Extent::Whole, deltas);
        }
        if choice.finish_reason.is_empty() {
            return Ok(());
        }
        self.calls.announce(deltas);
        ending::check(&choice.native_finish_reason)?;
        let finish = ending::unusual(&choice.finish_reason)?;
        // It can come twice, and a later `stop` does not undo a cut.
        if matches!(self.finish, None | Some(Finish::Stop)) {
            self.finish = Some(finish);
        }
        Ok(())
    }

    fn piece(&mut self, piece: Piece<'_>, extent: Extent, deltas: Deltas<'_>) {
        // The same reasoning can come in several fields at once.
        let details = piece.reasoning_details.unwrap_or_default();
        let thought = |field: Option<_>| field.and_then(as_text).filter(|text| !text.is_empty());
        if let Some(text) = thought(piece.reasoning_content) {
            self.think("reasoning_content", &text, deltas);
        } else if let Some(text) = thought(piece.reasoning) {
            self.think("reasoning", &text, deltas);
        } else {
            for detail in &details {
                if let Some(Value::String(text)) = detail.get("text").or(detail.get("summary")) {
                    self.think("reasoning", text, deltas);
                }
            }
        }
        for detail in details {
            self.detail(detail);
        }

        if let Some(content) = piece.content {
            self.content(content, deltas);
        }
        self.annotations.extend(piece.annotations.into_iter().flatten());
        self.has_refusal |= !piece.refusal.is_empty();
        self.say(&piece.refusal, deltas);
        for call in piece.tool_calls.into_iter().flatten() {
            self.calls.add(call, extent, deltas);
        }
        if let Some(extra) = piece.extra_content {
            self.extra_content = Some(object_of("extra_content", extra));
        }
    }

    fn content(&mut self, content: &RawValue, deltas: Deltas<'_>) {
        if let Some(text) = as_text(content) {
            return self.say(&text, deltas);
        }
        for block in blocks(content) {
            if let Some(thinking) = block.thinking {
                self.thinking(thinking, deltas);
            }
            self.say(&block.text, deltas);
        }
    }

    fn thinking(&mut self, thinking: &RawValue, deltas: Deltas<'_>) {
        if let Some(text) = as_text(thinking) {
            return self.think("thinking", &text, deltas);
        }
        for block in blocks(thinking) {
            self.think("thinking", &block.text, deltas);
        }
    }

    fn say(&mut self, text: &str, deltas: Deltas<'_>) {
        self.text.push_str(text);
        deltas.text(text);
    }

    fn think(&mut self, field: &'static str, text: &str, deltas: Deltas<'_>) {
        if text.is_empty() {
            return;
        }
        self.reasoning_field = field;
        self.reasoning.push_str(text);
        deltas.send(Delta::Reasoning(text));
    }

    /// Joins the fragments of one entry of OpenRouter's `reasoning_details`, signature and all.
    fn detail(&mut self, fragment: Map<String, Value>) {
        let goes_on = |entry: &&mut Map<String, Value>| {
            let is_same = ["type", "index"].iter().all(|key| entry.get(*key) == fragment.get(*key));
            let is_filled =
                |key| entry.get(key).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
            is_same && !is_filled("signature") && !is_filled("data")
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
                (_, value) => {
                    entry.insert(key, value);
                }
            }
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
        if !self.reasoning_details.is_empty() {
            let details = object_of("reasoning_details", self.reasoning_details);
            parts.push(with_extras(Content::Opaque.into(), Some(details)));
        }
        if self.extra_content.is_some() {
            parts.push(with_extras(Content::Opaque.into(), self.extra_content));
        }
        // Only the count shows that it searched, and only the annotations what it found.
        if self.usage.searches.is_some() {
            let (id, found) = (
                self.labels.id_for(SEARCH),
                self.annotations.iter().filter_map(|note| note.get("url_citation")),
            );
            let call = Part::from(Content::Opaque).with_hosted_call(&id, SEARCH, "{}");
            parts.push(call.with_hosted_result(&id, Status::Ok, &pages(found)));
        }
        if !self.text.is_empty() {
            let cited = self
                .annotations
                .iter()
                .filter(|note| note["uncited"] != true && note["url_citation"]["uncited"] != true);
            let citations =
                Vec::from_iter(cited.filter_map(|annotation| annotated(annotation, &self.text)));
            parts.push(Part::text(self.text).with_citations(citations));
        }
        for (call, extra_content) in self.calls.finish() {
            parts.push(with_extras(call.into(), extra_content));
        }
        parts
    }
}

fn blocks(list: &RawValue) -> Vec<Block<'_>> {
    serde_json::from_str(list.get()).unwrap_or_default()
}
