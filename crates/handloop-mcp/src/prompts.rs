//! A server's prompts, which a user chooses and a model does not.

use handloop::{Message, Part, Role};
use rmcp::model::{self, PromptMessage};

use crate::content;

/// A prompt that a server can write. See [`Client::prompts`](crate::Client::prompts).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PromptTemplate {
    /// Its name.
    pub name: String,
    /// What it is for, or nothing.
    pub description: String,
    /// What it can be given.
    pub arguments: Vec<PromptArgument>,
}

/// A text that a [`PromptTemplate`] can be given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PromptArgument {
    /// Its name.
    pub name: String,
    /// What it is, or nothing.
    pub description: String,
    /// Whether it must be given.
    pub is_required: bool,
}

pub(crate) fn prompt(listed: model::Prompt) -> PromptTemplate {
    let argument = |listed: model::PromptArgument| PromptArgument {
        name: listed.name,
        description: listed.description.unwrap_or_default(),
        is_required: listed.required == Some(true),
    };
    PromptTemplate {
        name: listed.name,
        description: listed.description.unwrap_or_default(),
        arguments: listed.arguments.into_iter().flatten().map(argument).collect(),
    }
}

/// MCP gives each part a message of its own, so neighbours with one role are joined.
pub(crate) fn messages(written: &[PromptMessage]) -> Vec<Message> {
    let mut messages = Vec::new();
    for turn in written.chunk_by(|one, next| one.role == next.role) {
        let role =
            if turn[0].role == model::Role::Assistant { Role::Assistant } else { Role::User };
        let (texts, files) =
            content::texts_and_files(turn.iter().map(|part| part.content.clone()).collect());
        let mut parts = Vec::new();
        if !texts.is_empty() {
            parts.push(Part::text(texts.join("\n\n")));
        }
        parts.extend(files.into_iter().map(Part::from));
        messages.push(Message::new(role, parts));
    }
    messages
}
