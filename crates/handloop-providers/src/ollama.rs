//! Ollama cuts a prompt that does not fit its window, and says nothing. This makes that an overflow,
//! so that the loop compacts or the host hears of it.

use std::sync::atomic::{AtomicU64, Ordering};

use handloop::{Content, ModelError, ModelErrorKind, Request, Value};
use reqwest::header::HeaderMap;

use crate::http::Transport;

/// A prompt this small fits the smallest window that Ollama has had by default, with its reply.
const SURELY_FITS: u64 = 1024;
/// Code runs at about this many bytes a token, and prose at four.
const FEW_BYTES: u64 = 3;
/// No real text has this many, so a count that implies it is of a prompt that was cut.
const TOO_MANY_BYTES: u64 = 8;

/// The window with which the server last had the model loaded, or 0.
#[derive(Default)]
pub(crate) struct Window(AtomicU64);

/// One request that could be too large.
pub(crate) struct Guard<'a> {
    pub(crate) window: &'a Window,
    pub(crate) transport: &'a Transport,
    pub(crate) headers: &'a HeaderMap,
    pub(crate) model: &'a str,
    pub(crate) bytes: u64,
}

impl Window {
    pub(crate) fn known(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Relaxed)).filter(|tokens| *tokens > 0)
    }
}

/// The bytes of all that the model must read, unless they surely fit.
pub(crate) fn risky_size(request: Request<'_>) -> Option<u64> {
    let parts = request.messages().iter().flat_map(|message| message.parts());
    let said = parts.map(|part| match part.content() {
        Content::Text(text) => text.len(),
        Content::ToolCall(call) => call.arguments().len(),
        Content::ToolResult(result) => result.text().len(),
        _ => 0,
    });
    let tools =
        request.tools().iter().map(|tool| tool.description().len() + tool.schema_text().len());
    let bytes = (request.instructions().len() + said.chain(tools).sum::<usize>()) as u64;
    (bytes / FEW_BYTES > SURELY_FITS).then_some(bytes)
}

impl Guard<'_> {
    /// Fails if the prompt may be cut, or was. `counted` is the server's count, once it has replied.
    pub(crate) async fn check(&self, counted: Option<u64>) -> Result<(), ModelError> {
        let window = self.ask().await;
        let fills = |window: u64| {
            // Whole messages are dropped, so what is left can be somewhat less than the window.
            self.bytes / FEW_BYTES > window
                || counted.is_some_and(|tokens| tokens > window / 10 * 9)
        };
        let was_cut = counted.is_some_and(|tokens| tokens < self.bytes / TOO_MANY_BYTES);
        let size = match window {
            Some(window) if fills(window) => format!(" of {window} tokens"),
            None if was_cut => String::new(),
            _ => return Ok(()),
        };
        let message = format!(
            "the prompt does not fit Ollama's window{size}, and Ollama would cut it; start it with a \
             larger OLLAMA_CONTEXT_LENGTH"
        );
        Err(ModelError::new(ModelErrorKind::ContextOverflow, message))
    }

    /// The server says only while it has the model loaded, and can be started again with another.
    async fn ask(&self) -> Option<u64> {
        let loaded: Value = self.transport.get("../../api/ps", self.headers.clone()).await?;
        let is_ours = |model: &&Value| {
            let name = model["name"].as_str().unwrap_or_default();
            [name, name.trim_end_matches(":latest")]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(self.model))
        };
        let window =
            loaded["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64()?;
        self.window.0.store(window, Ordering::Relaxed);
        self.window.known()
    }
}
