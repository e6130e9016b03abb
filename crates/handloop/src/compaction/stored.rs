//! A compaction as it is recorded.

use serde::{Deserialize, Serialize};

use crate::{Message, Usage, wording};

/// One compaction of a run's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compacted {
    pub(crate) pieces: Vec<Piece>,
    pub(crate) usage: Usage,
    pub(crate) before_tokens: u64,
    pub(crate) after_tokens: u64,
    /// The model that refused the history for its size, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) too_large_for: Option<String>,
}

impl Compacted {
    /// About how large the next request would have been.
    pub fn before_tokens(&self) -> u64 {
        self.before_tokens
    }

    /// About how large it is now.
    pub fn after_tokens(&self) -> u64 {
        self.after_tokens
    }

    /// What the compactor's own requests cost.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// What the default compactor's model wrote.
    pub(crate) fn summary(&self) -> Option<String> {
        self.pieces.iter().find_map(|piece| match piece {
            Piece::New(message) => wording::summary_in(&message.text()).map(Into::into),
            Piece::Kept(..) => None,
        })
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
