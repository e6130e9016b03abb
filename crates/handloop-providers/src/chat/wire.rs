//! A chunk or a whole reply as it comes. Any field can be null or missing.
//!
//! The large parts are boxed, since serde moves each value several times on its way up.

use handloop::Usage;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use crate::json::{Text, error, optional};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Chunk<'a> {
    pub(super) choices: Option<Vec<Choice<'a>>>,
    #[serde(default, deserialize_with = "optional")]
    pub(super) usage: Option<Box<Counts>>,
    #[serde(default, deserialize_with = "optional")]
    pub(super) x_groq: Option<Groq>,
    #[serde(deserialize_with = "error")]
    pub(super) error: Option<&'a RawValue>,
    pub(super) object: Text<'a>,
    pub(super) id: Text<'a>,
    pub(super) model: Text<'a>,
    pub(super) obfuscation: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Choice<'a> {
    #[serde(default, deserialize_with = "optional")]
    pub(super) index: Option<u64>,
    pub(super) delta: Option<Box<Piece<'a>>>,
    pub(super) message: Option<Box<Piece<'a>>>,
    pub(super) finish_reason: Text<'a>,
    /// Behind OpenRouter, the reason that the model's own provider gave.
    pub(super) native_finish_reason: Text<'a>,
    #[serde(deserialize_with = "error")]
    pub(super) error: Option<&'a RawValue>,
}

/// A message, or more of one.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Piece<'a> {
    /// A string, or a list of [`Block`]s.
    pub(super) content: Option<&'a RawValue>,
    pub(super) refusal: Text<'a>,
    pub(super) reasoning_content: Option<&'a RawValue>,
    pub(super) reasoning: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "optional")]
    pub(super) reasoning_details: Option<Vec<Map<String, Value>>>,
    #[serde(default, deserialize_with = "optional")]
    pub(super) annotations: Option<Vec<Value>>,
    pub(super) tool_calls: Option<Vec<CallPiece<'a>>>,
    pub(super) extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    pub(super) text: Text<'a>,
    /// A string, or a list of blocks.
    pub(super) thinking: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct CallPiece<'a> {
    #[serde(default, deserialize_with = "optional")]
    pub(super) index: Option<i64>,
    pub(super) id: Text<'a>,
    pub(super) function: Option<Function<'a>>,
    pub(super) extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Function<'a> {
    pub(super) name: Text<'a>,
    /// A string of JSON, or from some servers the object itself.
    pub(super) arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Groq {
    #[serde(default, deserialize_with = "optional")]
    pub(super) usage: Option<Box<Counts>>,
}

#[derive(Deserialize)]
pub(super) struct Counts {
    #[serde(default, deserialize_with = "optional")]
    prompt_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    completion_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    total_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    prompt_cache_hit_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    prompt_tokens_details: Option<Details>,
    #[serde(default, deserialize_with = "optional")]
    completion_tokens_details: Option<Details>,
    #[serde(default)]
    cost: Value,
    #[serde(default)]
    cost_details: Value,
    #[serde(default)]
    is_byok: Value,
    #[serde(default)]
    server_tool_use_details: Value,
}

impl Counts {
    /// What OpenRouter says that the request cost. With the user's own key, the model's maker charges apart.
    pub(super) fn charged(&self) -> Option<f64> {
        let upstream =
            self.cost_details["upstream_inference_cost"].as_f64().filter(|_| self.is_byok == true);
        Some(self.cost.as_f64()? + upstream.unwrap_or(0.0))
    }
}

#[derive(Default, Deserialize)]
struct Details {
    #[serde(default, deserialize_with = "optional")]
    cached_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    cache_write_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    reasoning_tokens: Option<u64>,
    #[serde(default, deserialize_with = "optional")]
    audio_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let input = counts.prompt_tokens_details.unwrap_or_default();
        // xAI and Gemini count reasoning only in the total. Mistral counts audio input only there.
        let mut rest = None;
        if input.audio_tokens.unwrap_or(0) == 0
            && let (Some(total), Some(prompt)) = (counts.total_tokens, counts.prompt_tokens)
        {
            rest = Some(total.saturating_sub(prompt));
        }
        let mut usage = Self::default();
        usage.input = counts.prompt_tokens;
        usage.output = counts.completion_tokens.max(rest);
        usage.cached_input = input.cached_tokens.or(counts.prompt_cache_hit_tokens);
        usage.searches = counts.server_tool_use_details["web_search_requests"]
            .as_u64()
            .filter(|count| *count > 0);
        usage.cache_write = input.cache_write_tokens;
        usage.reasoning =
            counts.completion_tokens_details.and_then(|output| output.reasoning_tokens);
        usage
    }
}
