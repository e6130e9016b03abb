//! A run's messages, encoded once and sent as shared chunks.

use std::sync::Mutex;

use bytes::Bytes;
use handloop::{Message, Request, ToolCall, ToolResult};

use crate::{http::lock, json::Writer, protocol::Target};

/// Large enough for few writes, and small enough that copying an unfinished chunk is cheap.
const CHUNK_BYTES: usize = 32 << 10;

/// The encoded form of the last request's messages. Each begins with a comma.
#[derive(Default)]
struct Transcript {
    /// What the encoding depends on besides the messages.
    key: String,
    /// Each message, and the offset at which it ends.
    messages: Vec<(Message, usize)>,
    chunks: Vec<Bytes>,
    unfinished: Vec<u8>,
}

/// The request's messages, with `encode` called only for those that are new.
///
/// `encode` writes message `at`, and may depend only on `key` and the messages up to it.
pub(crate) fn encoded(
    target: &Target,
    request: Request<'_>,
    key: u64,
    mut encode: impl FnMut(&mut Writer, usize),
) -> Vec<Bytes> {
    let scratch = request.scratch::<Mutex<Transcript>>();
    let mut transcript = lock(&scratch);
    let key = format!("{} {} {key}", target.origin, target.model);
    let pairs = transcript.messages.iter().zip(request.messages());
    let same = pairs.take_while(|((old, _), new)| old.ptr_eq(new)).count();
    let same = if transcript.key == key { same } else { 0 };
    transcript.truncate(same);
    transcript.key = key;
    let mut writer = Writer::default();
    for (at, message) in request.messages().iter().enumerate().skip(same) {
        writer.bytes.clear();
        encode(&mut writer, at);
        transcript.push(message, &writer.bytes);
    }
    let end = [&transcript.unfinished, b"]}".as_slice()].concat();
    transcript.chunks.iter().cloned().chain([end.into()]).collect()
}

/// A whole body. `head` must end inside the list of messages.
pub(crate) fn body(head: Writer, mut messages: Vec<Bytes>) -> Vec<Bytes> {
    if let Some(first) =
        messages.first_mut().filter(|it| it.starts_with(b",") && head.bytes.ends_with(b"["))
    {
        *first = first.slice(1..);
    }
    messages.insert(0, head.bytes.into());
    messages
}

impl Transcript {
    fn len(&self) -> usize {
        self.messages.last().map_or(0, |(_, end)| *end)
    }

    fn push(&mut self, message: &Message, encoded: &[u8]) {
        let before = self.unfinished.len();
        if !encoded.is_empty() {
            self.unfinished.push(b',');
            self.unfinished.extend_from_slice(encoded);
        }
        self.messages.push((message.clone(), self.len() + self.unfinished.len() - before));
        if self.unfinished.len() >= CHUNK_BYTES {
            self.chunks.push(std::mem::take(&mut self.unfinished).into_boxed_slice().into());
        }
    }

    fn truncate(&mut self, messages: usize) {
        let before = self.len();
        self.messages.truncate(messages);
        let mut excess = before - self.len();
        while excess > self.unfinished.len() {
            excess -= self.unfinished.len();
            self.unfinished = self.chunks.pop().unwrap_or_default().into();
        }
        self.unfinished.truncate(self.unfinished.len() - excess);
    }
}

/// The results in message `at`, each with its call from the message before.
pub(crate) fn answered(
    messages: &[Message],
    at: usize,
) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
    let calls = messages[..at].last().into_iter().flat_map(Message::calls);
    calls.zip(messages[at].results())
}

/// The provider's own id where the server can take it, since signatures can refer to it. Ours
/// suits every server.
pub(crate) fn wire_id(call: &ToolCall, is_valid: impl Fn(&str) -> bool) -> &str {
    call.provider_id().filter(|id| is_valid(id)).unwrap_or(call.id())
}
