//! A run's messages, encoded once and sent as shared chunks.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::{Mutex, PoisonError},
};

use bytes::Bytes;
use handloop::{Message, Request, ToolCall, ToolResult};
use serde::Serialize;

use crate::target::Target;

/// Large enough for few writes, and small enough that copying an unfinished chunk is cheap.
const CHUNK_BYTES: usize = 32 << 10;
const USUAL_STEP_BYTES: usize = 4 << 10;
/// It closes the list of messages, and the body.
const BODY_END: &[u8] = b"]}";

/// The encoded form of the last request's messages. Each begins with a comma.
#[derive(Default)]
struct Transcript {
    /// What the encoding depends on besides the messages.
    key: u64,
    messages: Vec<Encoded>,
    chunks: Vec<Bytes>,
}

struct Encoded {
    message: Message,
    /// The offset in the whole transcript at which it ends.
    end: usize,
}

/// The request's messages and the end of the body, with `encode` called only for those that are new.
///
/// `encode` gives the list's items for the message at a position. It may depend only on `key` and
/// the messages up to that one.
pub(crate) fn encoded<Items: IntoIterator<Item: Serialize>>(
    target: &Target,
    request: Request<'_>,
    key: impl Hash,
    mut encode: impl FnMut(usize) -> Items,
) -> Vec<Bytes> {
    let scratch = request.scratch::<Mutex<Transcript>>();
    let mut transcript = scratch.lock().unwrap_or_else(PoisonError::into_inner);
    let key =
        BuildHasherDefault::<DefaultHasher>::new().hash_one((&target.origin, &target.model, key));
    // The last request's length is the best guess at this one's, even if it is now forgotten.
    let room = transcript.len().min(CHUNK_BYTES) + USUAL_STEP_BYTES;
    if transcript.key != key || transcript.chunks.is_empty() {
        transcript.key = key;
        transcript.truncate(0);
    }
    let pairs = transcript.messages.iter().zip(request.messages());
    let unchanged = pairs.take_while(|(old, new)| old.message.ptr_eq(new)).count();
    transcript.truncate(unchanged);
    if unchanged < request.messages().len() {
        let mut chunk = transcript.reopen_chunk(room);
        for (at, message) in request.messages().iter().enumerate().skip(unchanged) {
            transcript.push(message, encode(at), &mut chunk);
        }
        transcript.close_chunk(chunk);
    }
    let body = transcript.chunks.iter().cloned().chain([BODY_END.into()]).collect();
    // A short one is encoded again in microseconds. Kept, it would double what a waiting run holds.
    if transcript.len() < CHUNK_BYTES {
        transcript.chunks.clear();
    }
    body
}

/// Changes how one of the request's messages ends, in this request alone. Of several, change the last first.
pub(crate) fn replace_end_of(
    message: usize,
    request: Request<'_>,
    chunks: &mut Vec<Bytes>,
    old: &str,
    new: &str,
) {
    let scratch = request.scratch::<Mutex<Transcript>>();
    let transcript = scratch.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(mut end) = transcript.messages.get(message).map(|encoded| encoded.end) else { return };
    // No message is split between chunks.
    for at in 0..chunks.len() {
        let chunk = chunks[at].clone();
        if end > chunk.len() {
            end -= chunk.len();
            continue;
        }
        if chunk[..end].ends_with(old.as_bytes()) {
            chunks.splice(
                at..=at,
                [chunk.slice(..end - old.len()), new.to_owned().into(), chunk.slice(end..)],
            );
        }
        return;
    }
}

/// Adds an item after the messages, in this request alone.
pub(crate) fn append(chunks: &mut Vec<Bytes>, item: &serde_json::Value) {
    chunks.insert(chunks.len().saturating_sub(1), format!(",{item}").into());
}

/// A whole body. The head's last field must be the list that the messages go on with.
pub(crate) fn body(mut head: Bytes, mut messages: Vec<Bytes>) -> Vec<Bytes> {
    head.truncate(head.len().saturating_sub(BODY_END.len()));
    if head.ends_with(b"[")
        && let Some(first) = messages.first_mut()
        && first.starts_with(b",")
    {
        *first = first.slice(1..);
    }
    messages.insert(0, head);
    messages
}

impl Transcript {
    fn len(&self) -> usize {
        self.messages.last().map_or(0, |last| last.end)
    }

    /// A copy of the last chunk if that has room, to take its place. A request may still hold the old one.
    fn reopen_chunk(&mut self, room: usize) -> Vec<u8> {
        let last = self.chunks.pop_if(|last| last.len() < CHUNK_BYTES).unwrap_or_default();
        let mut chunk = Vec::with_capacity(room);
        chunk.extend_from_slice(&last);
        chunk
    }

    fn close_chunk(&mut self, chunk: Vec<u8>) {
        if !chunk.is_empty() {
            self.chunks.push(chunk.into_boxed_slice().into());
        }
    }

    fn push(
        &mut self,
        message: &Message,
        items: impl IntoIterator<Item: Serialize>,
        chunk: &mut Vec<u8>,
    ) {
        let before = chunk.len();
        for item in items {
            chunk.push(b',');
            // Writing to memory fails only for a map whose keys are not strings, and we have none.
            let _ = serde_json::to_writer(&mut *chunk, &item);
        }
        let end = self.len() + chunk.len() - before;
        self.messages.push(Encoded { message: message.clone(), end });
        if chunk.len() >= CHUNK_BYTES {
            self.close_chunk(std::mem::take(chunk));
        }
    }

    fn truncate(&mut self, messages: usize) {
        let before = self.len();
        self.messages.truncate(messages);
        let mut excess = before - self.len();
        while let Some(last) = self.chunks.pop_if(|last| last.len() <= excess) {
            excess -= last.len();
        }
        if let Some(last) = self.chunks.last_mut() {
            last.truncate(last.len() - excess);
        }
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
