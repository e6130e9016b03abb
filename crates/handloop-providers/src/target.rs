//! The model and server that requests are written for.

use serde_json::{Map, Value};

use crate::{catalog::Facts, heads::Heads};

#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) model: String,
    /// The name under which this server's extras are kept. It holds the host, since one server's
    /// signatures mean nothing to another of the same protocol.
    pub(crate) origin: String,
    pub(crate) quirks: &'static [Quirk],
    pub(crate) facts: Facts,
    /// OpenAI refuses summaries of reasoning to an organisation that it has not verified.
    pub(crate) gives_summaries: bool,
    /// The host's own fields for each request's body.
    pub(crate) extra_fields: Map<String, Value>,
    pub(crate) heads: Heads,
}

/// A way in which a server departs from its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// Its reasoning models refuse `max_tokens`. Some other servers ignore the newer name.
    MaxCompletionTokens,
    /// It refuses `stream_options`, calls the seed `random_seed`, takes only ids of nine letters
    /// and digits, and may refuse a user message straight after a tool's.
    Mistral,
    /// It wants `reasoning_content` on each turn with calls, and refuses a forced tool choice
    /// while thinking.
    DeepSeek,
    /// It takes the effort as `reasoning.effort`, and caches Claude's prompts only when asked.
    OpenRouter,
    /// It ignores the tool choice, and cuts a prompt that does not fit its window.
    Ollama,
    /// It can be made to call a tool, but not a particular one.
    LlamaCpp,
    /// It takes no file by its URL.
    FetchesNothing,
    /// Bedrock's older way to Claude. The address says the model and to stream, and a conversation is
    /// cached only as far as a block that is marked.
    InvokeModel,
    /// Vertex's way to Claude. The address says the model.
    RawPredict,
    /// It looks for a cached prompt only among the last twenty blocks, and each call and result is one.
    ShortLookBack,
    /// It reports its own tools only as metadata.
    VertexGemini,
    /// It takes at most 128 tools.
    FewTools,
}

impl Target {
    /// A changed copy. It starts with no heads, since those that were written for this one may not suit it.
    pub(crate) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut copy = Self {
            model: self.model.clone(),
            origin: self.origin.clone(),
            facts: self.facts.clone(),
            extra_fields: self.extra_fields.clone(),
            heads: Heads::default(),
            ..*self
        };
        change(&mut copy);
        copy
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
