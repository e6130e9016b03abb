//! Puts a note in the place of each file that a model does not take. Sent as it is, such a file would
//! fail every later request of its run.

use std::{
    borrow::Cow,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use handloop::{
    Content, Media, Message, ModelError, ModelErrorKind, Part, Request, Role, ToolResult,
};

use crate::{
    catalog::Capability,
    target::{Quirk, Target},
    transcript::answered,
};

const FILE_WORDS: [&str; 12] = [
    "image",
    "pdf",
    "document",
    "file",
    "media",
    "mime",
    "audio",
    "video",
    "multimodal",
    "vision",
    "url",
    "download",
];

/// What a run remembers from one request to the next.
#[derive(Default)]
struct Memory {
    /// The origin and model that the rest is about.
    key: String,
    /// The messages whose files the server has refused.
    refused: Vec<Message>,
    /// Each message beside the form in which it is sent, so that this is encoded only once.
    replaced: Vec<(Message, Message)>,
}

/// The files of one request.
pub(crate) struct Attachments<'a> {
    target: &'a Target,
    messages: &'a [Message],
    memory: Arc<Mutex<Memory>>,
    /// The messages whose files are left out on trial.
    suspects: Vec<Message>,
}

impl<'a> Attachments<'a> {
    pub(crate) fn new(target: &'a Target, request: Request<'a>) -> Self {
        Self {
            target,
            messages: request.messages(),
            memory: request.scratch(),
            suspects: Vec::new(),
        }
    }

    /// The messages to send.
    pub(crate) fn messages(&self) -> Cow<'a, [Message]> {
        let mut messages = Cow::Borrowed(self.messages);
        let memory = &mut *self.memory();
        for (at, message) in self.messages.iter().enumerate() {
            if !has_file(message, |_| true) {
                continue;
            }
            if has(&self.suspects, message) {
                messages.to_mut()[at] = self.without_files(at, |_| true);
                continue;
            }
            let is_refused = has(&memory.refused, message);
            let goes = |file: &Media| is_refused || !self.can_send(file);
            if let Some((_, sent)) = memory.replaced.iter().find(|(old, _)| old.ptr_eq(message)) {
                messages.to_mut()[at] = sent.clone();
            } else if has_file(message, goes) {
                messages.to_mut()[at] = self.without_files(at, goes);
                memory.replaced.push((message.clone(), messages[at].clone()));
            }
        }
        messages
    }

    /// If a file may be why the request failed, leaves some out and says that another try is worth it.
    /// Those since the last reply go first, as the server has taken the others before.
    pub(crate) fn suspect(&mut self, error: &ModelError) -> bool {
        if !blames_file(error) {
            return false;
        }
        let sent = self.messages();
        let mut with_files: Vec<_> =
            (0..sent.len()).filter(|at| has_file(&sent[*at], |_| true)).collect();
        let last_reply = sent.iter().rposition(|message| message.role() == Role::Assistant);
        if with_files.iter().any(|at| Some(*at) > last_reply) {
            with_files.retain(|at| Some(*at) > last_reply);
        }
        self.suspects.extend(with_files.iter().map(|at| self.messages[*at].clone()));
        !with_files.is_empty()
    }

    /// The request went through without the suspects, so they stay out.
    pub(crate) fn convict(self) {
        if self.suspects.is_empty() {
            return;
        }
        tracing::warn!(
            messages = self.suspects.len(),
            "the server refused some files, which are left out"
        );
        let memory = &mut *self.memory();
        memory.replaced.retain(|(old, _)| !has(&self.suspects, old));
        memory.refused.extend_from_slice(&self.suspects);
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        let key = format!("{} {}", self.target.origin, self.target.model);
        if memory.key != key {
            *memory = Memory { key, ..Memory::default() };
        }
        memory
    }

    fn can_send(&self, file: &Media) -> bool {
        if file.url().is_some() && self.target.has(Quirk::FetchesNothing) {
            return false;
        }
        let needs = match file.media_type() {
            "application/pdf" => Capability::Documents,
            kind if kind.starts_with("image/") => Capability::Images,
            _ => return true,
        };
        !self.target.facts.refuses(needs)
    }

    fn without_files(&self, at: usize, goes: impl Fn(&Media) -> bool) -> Message {
        let message = &self.messages[at];
        if message.role() != Role::Tool {
            let parts = message.parts().iter().map(|part| match part.content() {
                Content::Media(file) if goes(file) => Part::text(format!("\n{}\n", note(file))),
                _ => part.clone(),
            });
            return Message::new(message.role(), parts);
        }
        let results = answered(self.messages, at).map(|(call, result)| {
            let (gone, kept): (Vec<_>, Vec<_>) = result.media().iter().cloned().partition(&goes);
            let notes: String = gone.iter().map(|file| format!("\n{}", note(file))).collect();
            ToolResult::new(call, result.status(), format!("{}{notes}", result.text()))
                .with_media(kept)
        });
        Message::new(Role::Tool, results)
    }
}

/// What the model reads in a file's place.
pub(crate) fn note(file: &Media) -> String {
    let place = file.url().map(|url| format!(" from {url}")).unwrap_or_default();
    format!(
        "[A file of the type {} was attached{place}, which you cannot be shown.]",
        file.media_type()
    )
}

fn has(messages: &[Message], wanted: &Message) -> bool {
    messages.iter().any(|message| message.ptr_eq(wanted))
}

fn has_file(message: &Message, is_meant: impl Fn(&Media) -> bool) -> bool {
    message.parts().iter().any(|part| match part.content() {
        Content::Media(file) => is_meant(file),
        Content::ToolResult(result) => result.media().iter().any(&is_meant),
        _ => false,
    })
}

fn blames_file(error: &ModelError) -> bool {
    let words = error.message().to_lowercase().replace("base url", "");
    let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    match error.kind() {
        ModelErrorKind::BadRequest => says(&FILE_WORDS),
        // llama.cpp and Ollama take it for a failure of their own.
        ModelErrorKind::Server => says(&["image", "audio", "multimodal"]),
        _ => false,
    }
}
