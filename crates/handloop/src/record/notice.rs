use serde::{Deserialize, Serialize};

use crate::outcome::Stop;

/// Words from the loop to the model, which reads them as a user message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub(crate) kind: NoticeKind,
    pub(crate) text: String,
}

/// What a [`Notice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    /// The next reply is the last, for this reason, and should be the answer.
    LastStep(Stop),
    /// The same call keeps giving the same result.
    Repetition,
    /// The reply was empty.
    EmptyReply,
    /// The reply held a call's markup that could not run.
    BrokenCall,
    /// The reply does not fit the answer's type.
    InvalidAnswer,
    /// A [check](crate::Hooks::check_answer) sent the answer back.
    Rejected,
    /// The reply was [stopped](crate::LoopBuilder::stop_runaways), since it repeated itself.
    Runaway,
    /// The reply [made no call](crate::LoopBuilder::choose_first) to a tool that it had named.
    NoCall,
}

impl Notice {
    /// What it is about.
    pub fn kind(&self) -> NoticeKind {
        self.kind
    }

    /// What the model reads.
    pub fn text(&self) -> &str {
        &self.text
    }
}
