use handloop::{Content, Delta, Deltas, Finish, ModelError, Part, Response, ToolCall, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    failure,
    json::{Text, Writer},
    protocol::Decoder,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    candidates: Option<Vec<Candidate<'a>>>,
    prompt_feedback: Option<Feedback<'a>>,
    usage_metadata: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Candidate<'a> {
    content: Option<Parts<'a>>,
    finish_reason: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Parts<'a> {
    parts: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Piece<'a> {
    text: Option<Text<'a>>,
    thought: Option<bool>,
    thought_signature: Text<'a>,
    function_call: Option<Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    id: Text<'a>,
    name: Text<'a>,
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Feedback<'a> {
    block_reason: Text<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Option<u64>,
    tool_use_prompt_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

#[derive(Default)]
pub(super) struct Reply<'a> {
    origin: &'a str,
    parts: Vec<Part>,
    /// Unsigned text that more may join, and whether it is thought. A signed part joins nothing.
    open: (String, bool),
    usage: Usage,
    finish: Option<Finish>,
}

impl Decoder for Reply<'_> {
    /// There is no closing marker, and a finish reason can have more text after it.
    fn event(&mut self, data: &str, deltas: Deltas<'_>) -> Result<bool, ModelError> {
        let chunk: Chunk<'_> =
            serde_json::from_str(data).map_err(|why| failure::unreadable(data, &why))?;
        if chunk.error.is_some() {
            return Err(failure::from_body(None, data));
        }
        if chunk.prompt_feedback.is_some_and(|it| !it.block_reason.is_empty()) {
            self.finish = Some(Finish::ContentFilter);
        }
        chunk.usage_metadata.into_iter().for_each(|counts| self.count(&counts));
        let Some(candidate) = chunk.candidates.into_iter().flatten().next() else {
            return Ok(false);
        };
        for part in candidate.content.and_then(|it| it.parts).into_iter().flatten() {
            self.part(part.get(), deltas)?;
        }
        self.finish = match &*candidate.finish_reason {
            "" | "FINISH_REASON_UNSPECIFIED" => self.finish,
            "STOP" => Some(Finish::Stop),
            "MAX_TOKENS" | "CONTINUATION" => Some(Finish::Truncated),
            "SAFETY"
            | "RECITATION"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "MODEL_ARMOR"
            | "LANGUAGE"
            | "ESCALATION"
            | "PUP_LIMITED_DISABLED" => Some(Finish::ContentFilter),
            "IMAGE_SAFETY" | "IMAGE_PROHIBITED_CONTENT" | "IMAGE_RECITATION" => {
                Some(Finish::ContentFilter)
            }
            "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS" => {
                Some(Finish::BrokenCall)
            }
            "MALFORMED_RESPONSE" => return Err(failure::from_body(None, data)),
            "MISSING_THOUGHT_SIGNATURE" => return Err(failure::from_body(Some(400), data)),
            _ => Some(Finish::Other),
        };
        Ok(false)
    }

    /// Without `alt=sse`, which a proxy can drop, the chunks come as one list.
    fn whole(&mut self, body: &str, deltas: Deltas<'_>) -> Result<(), ModelError> {
        match serde_json::from_str::<Vec<&RawValue>>(body) {
            Ok(chunks) => {
                chunks.iter().try_for_each(|chunk| self.event(chunk.get(), deltas).map(drop))?
            }
            Err(_) => _ = self.event(body, deltas)?,
        }
        self.finish.map(drop).ok_or_else(|| failure::wrong_protocol(body))
    }

    fn finish(mut self: Box<Self>) -> Option<Response> {
        self.close("");
        Some(Response::new(self.parts).with_finish(self.finish?).with_usage(self.usage))
    }
}

impl<'a> Reply<'a> {
    pub(super) fn new(origin: &'a str) -> Self {
        Self { origin, ..Self::default() }
    }

    fn part(&mut self, raw: &str, deltas: Deltas<'_>) -> Result<(), ModelError> {
        let piece: Piece<'_> =
            serde_json::from_str(raw).map_err(|why| failure::unreadable(raw, &why))?;
        let (signature, is_thought) = (&*piece.thought_signature, piece.thought == Some(true));
        let is_text = piece.text.is_some() && piece.function_call.is_none();
        if !is_text || !signature.is_empty() || is_thought != self.open.1 {
            self.close("");
        }
        match (piece.function_call, piece.text) {
            (Some(call), _) => {
                let arguments = call.args.map_or("{}", RawValue::get);
                let index = self.parts.len() as u64;
                deltas.send(Delta::Calling { index, name: &call.name });
                deltas.send(Delta::Arguments { index, text: arguments });
                self.add(
                    ToolCall::new(&*call.name, arguments).with_provider_id(&*call.id).into(),
                    signature,
                    false,
                );
            }
            (None, Some(text)) => {
                deltas.send(if is_thought { Delta::Reasoning(&text) } else { Delta::Text(&text) });
                self.open.0.push_str(&text);
                self.open.1 = is_thought;
                if !signature.is_empty() {
                    self.close(signature);
                }
            }
            (None, None) => {
                self.parts.push(Part::from(Content::Opaque).with_extras(self.origin, raw))
            }
        }
        Ok(())
    }

    fn close(&mut self, signature: &str) {
        match std::mem::take(&mut self.open) {
            (text, _) if text.is_empty() && signature.is_empty() => {}
            (text, true) => self.add(Content::Reasoning(text).into(), signature, true),
            (text, false) => self.add(Part::text(text), signature, false),
        }
    }

    fn add(&mut self, part: Part, signature: &str, is_thought: bool) {
        if signature.is_empty() && !is_thought {
            return self.parts.push(part);
        }
        let mut extras = Writer::default();
        extras.raw(if is_thought { r#"{"thought":true"# } else { "{" });
        if !signature.is_empty() {
            extras.field("thoughtSignature", signature);
        }
        extras.raw("}");
        self.parts.push(part.with_extras(self.origin, extras.into_string()));
    }

    /// Gemini leaves out a count of zero, and early chunks can have no counts at all.
    fn count(&mut self, counts: &Counts) {
        let sum = |a: Option<u64>, b: Option<u64>| a.unwrap_or(0).saturating_add(b.unwrap_or(0));
        if counts.prompt_token_count.is_some() {
            let input = sum(counts.prompt_token_count, counts.tool_use_prompt_token_count);
            self.usage =
                Usage::new(input, sum(counts.candidates_token_count, counts.thoughts_token_count));
            self.usage.cached_input = counts.cached_content_token_count;
            self.usage.reasoning = counts.thoughts_token_count;
        }
    }
}
