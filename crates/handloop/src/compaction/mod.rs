//! Making a history smaller when it nears the model's context window.

mod summarize;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{AnyModel, Message, ModelError, Usage};
pub use summarize::Summarize;

/// A way of making a history smaller. The default is [`Summarize`].
///
/// It is asked when the next request would fill four fifths of the window, and when the provider
/// says that one did not fit. The run's records keep all that it leaves out.
#[async_trait]
pub trait Compactor: Send + Sync + 'static {
    /// Gives the history to go on with. Keep each call with its result, and clone the messages
    /// that stay, so that they are not stored twice. A history that is hardly smaller is not used.
    async fn compact(&self, job: &mut Compaction<'_>) -> Result<Vec<Message>, ModelError>;
}

/// A history that has to shrink. See [`Compactor`].
#[derive(Debug)]
pub struct Compaction<'a> {
    pub(crate) messages: &'a [Message],
    pub(crate) request: Option<&'a Message>,
    pub(crate) model: &'a AnyModel,
    pub(crate) target: u64,
    pub(crate) usage: Usage,
}

impl<'a> Compaction<'a> {
    /// The history.
    pub fn messages(&self) -> &'a [Message] {
        self.messages
    }

    /// Whether this is the message that began the current turn, or the run's first if that leaves
    /// room for any other.
    pub fn is_task(&self, message: &Message) -> bool {
        let first = self.messages.first().filter(|first| {
            first.role() == crate::Role::User && first.estimated_tokens() <= self.target * 3 / 2
        });
        first.into_iter().chain(self.request).any(|task| task.ptr_eq(message))
    }

    /// The [size](Self::size) to aim for. It leaves room for many steps, since each compaction
    /// breaks the provider's prompt cache.
    pub fn target(&self) -> u64 {
        self.target
    }

    /// The estimated size of some messages, in tokens.
    pub fn size(&self, messages: &[Message]) -> u64 {
        messages.iter().map(Message::estimated_tokens).sum()
    }

    /// The loop's model.
    pub fn model(&self) -> &'a AnyModel {
        self.model
    }

    /// Counts what a request of the compactor's own cost, towards the run's usage and budgets.
    pub fn spend(&mut self, usage: Usage) {
        self.usage += usage;
    }
}

/// A stretch of a compacted history, as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    /// The messages from the first position up to the second, in the history before.
    Kept(usize, usize),
    New(Message),
}

/// How to get `new` from `old`.
pub(crate) fn pieces(old: &[Message], new: Vec<Message>) -> Vec<Piece> {
    let places: std::collections::HashMap<_, _> =
        old.iter().map(|it| it.parts().as_ptr()).zip(0..).collect();
    let mut pieces = Vec::new();
    for message in new {
        match (places.get(&message.parts().as_ptr()), pieces.last_mut()) {
            (Some(at), Some(Piece::Kept(_, end))) if end == at => *end += 1,
            (Some(at), _) => pieces.push(Piece::Kept(*at, at + 1)),
            (None, _) => pieces.push(Piece::New(message)),
        }
    }
    pieces
}

/// `None` if the pieces point outside `old`.
pub(crate) fn assemble(old: &[Message], pieces: &[Piece]) -> Option<Vec<Message>> {
    let stretches = pieces.iter().map(|piece| match piece {
        Piece::Kept(from, to) => old.get(*from..*to),
        Piece::New(message) => Some(std::slice::from_ref(message)),
    });
    Some(stretches.collect::<Option<Vec<_>>>()?.concat())
}
