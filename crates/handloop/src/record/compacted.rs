//! A compaction as it is recorded.

use std::{collections::HashMap, slice};

use serde::{Deserialize, Serialize};

use crate::{message::Message, model::Usage, wording};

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

impl Piece {
    /// The pieces that make `new` out of `old`.
    pub(crate) fn between(old: &[Message], new: &[Message]) -> Vec<Self> {
        // A clone shares its parts with the original, so their address tells which one it is.
        let address = |message: &Message| message.parts().as_ptr();
        let places: HashMap<_, usize> = old.iter().map(address).zip(0..).collect();
        let mut pieces = Vec::new();
        for message in new {
            let Some(&place) = places.get(&address(message)) else {
                pieces.push(Self::New(message.clone()));
                continue;
            };
            match pieces.last_mut() {
                Some(Self::Kept(_, end)) if *end == place => *end += 1,
                _ => pieces.push(Self::Kept(place, place + 1)),
            }
        }
        pieces
    }

    /// The history that the pieces make out of `old`. `None` if they point outside it.
    pub(crate) fn assemble(old: &[Message], pieces: &[Self]) -> Option<Vec<Message>> {
        let mut messages = Vec::new();
        for piece in pieces {
            messages.extend_from_slice(match piece {
                Self::Kept(from, to) => old.get(*from..*to)?,
                Self::New(message) => slice::from_ref(message),
            });
        }
        Some(messages)
    }
}
