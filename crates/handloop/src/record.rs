//! The facts that a run is made of. Their serde form is the stored format.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Effect, Finish, Message, Outcome, Stop, ToolResult, Usage, compaction::Piece, output::Share,
    wording,
};

/// The version of the stored format that this release writes, and the newest that it reads.
pub(crate) const VERSION: u32 = 1;

pub(crate) fn too_new(version: u64) -> String {
    format!("has format version {version}, and this release reads up to {VERSION}")
}

/// One thing that happened in a run. Records are only ever appended, and any prefix of a run's
/// records is a valid run.
///
/// A `call` is a [call's id](crate::ToolCall::id).
// Externally tagged: serde buffers internally tagged enums, which breaks numbers in `data` once any
// crate in the build turns on serde_json's `arbitrary_precision`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Record {
    /// The run began. This is always the first record.
    #[non_exhaustive]
    Created {
        /// The stored format's version.
        version: u32,
        /// The run's id.
        id: Arc<str>,
    },
    /// A conversation from elsewhere became the history.
    #[non_exhaustive]
    Imported {
        /// Its messages.
        messages: Vec<Message>,
    },
    /// A user turn began.
    #[non_exhaustive]
    Prompted {
        /// What the user said.
        message: Message,
    },
    /// The host [added](crate::Run::observe) the result of a call of its own.
    #[non_exhaustive]
    Observed {
        /// What the model reads.
        message: Message,
    },
    /// The host sent a message through a [`RunHandle`](crate::RunHandle).
    #[non_exhaustive]
    Queued {
        /// The message.
        message: Message,
        /// Whether it waits until the model would stop.
        follow_up: bool,
        /// What [tells a repeat](crate::RunHandle::with_key) of it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<Arc<str>>,
    },
    /// A queued message joined the history.
    #[non_exhaustive]
    Delivered {
        /// Its place in the queue.
        index: usize,
    },
    /// The loop told the model something.
    Noticed(Notice),
    /// The model responded.
    Replied(Arc<Reply>),
    /// The hooks or the host let a call run.
    #[non_exhaustive]
    Allowed {
        /// The call.
        call: Arc<str>,
    },
    /// A call began to wait for the host.
    #[non_exhaustive]
    Held {
        /// The call.
        call: Arc<str>,
        /// What it waits for.
        hold: Hold,
        /// The run's working time so far, in microseconds.
        #[serde(default, skip_serializing_if = "is_zero")]
        at_us: u64,
    },
    /// A tool was about to run.
    #[non_exhaustive]
    Started {
        /// The call.
        call: Arc<str>,
        /// The tool's effect, which decides what follows a crash.
        effect: Effect,
    },
    /// A call got its result, whether or not it ran.
    #[non_exhaustive]
    Finished {
        /// What the model is told.
        result: ToolResult,
        /// What the tool attached for the host.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<Value>,
        /// The run's answer, if the tool [ended the run](crate::ToolOutput::ending_run).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer: Option<String>,
        /// The run's working time so far, in microseconds.
        at_us: u64,
    },
    /// The sub-agent that serves a call added this to its own records.
    #[non_exhaustive]
    Nested {
        /// The call.
        call: Arc<str>,
        /// The sub-agent's record.
        record: Box<Record>,
    },
    /// The history was made smaller.
    Compacted(Compacted),
    /// A turn that had been cancelled or had failed was [taken up again](crate::Run::reopen).
    #[non_exhaustive]
    Reopened {},
    /// The turn ended.
    #[non_exhaustive]
    Stopped {
        /// How.
        outcome: Outcome,
        /// The run's working time so far, in microseconds.
        at_us: u64,
    },
}

impl Record {
    /// What the model calls in it cost, however deeply it is nested.
    pub(crate) fn usage(&self) -> Usage {
        match self {
            Self::Replied(reply) => reply.usage,
            Self::Compacted(compacted) => compacted.usage,
            Self::Nested { record, .. } => record.usage(),
            _ => Usage::default(),
        }
    }

    /// The result of a call that the loop or the host settled, not its tool.
    pub(crate) fn settled(result: ToolResult, at_us: u64) -> Self {
        Self::Finished { result, data: None, answer: None, at_us }
    }
}

/// Why a call waits for the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hold {
    /// A hook asked for approval. The call has not run.
    Approval,
    /// It is a write that started and never reported back. Approving runs it **again**.
    Interrupted,
    /// Its tool [suspended](crate::Context::suspend) it. Approving runs the tool again.
    Suspended,
}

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

/// A model's response as the loop read it. There is one for each step.
// What must not run is part of this record, not a later one, so that no crash can separate them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub(crate) message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<Message>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refusals: Vec<ToolResult>,
    /// What the model must be told about this reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) notice: Option<Notice>,
    /// The answer, where that is not simply the message's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<String>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) replays: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) fallbacks: u32,
    pub(crate) finish: Finish,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) context_tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) context_window: Option<u64>,
    pub(crate) output_share: Share,
    pub(crate) took_us: u64,
    pub(crate) at_us: u64,
}

fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

impl Reply {
    /// The message as it stands in the history, with its calls repaired or rescued. An empty
    /// reply has no parts and is not in the history, unless the token limit cut its reasoning short.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The message as the model wrote it, if the loop changed more than its calls' ids.
    pub fn original(&self) -> Option<&Message> {
        self.original.as_ref()
    }

    /// Why the model stopped writing.
    pub fn finish(&self) -> Finish {
        self.finish
    }

    /// The name of the model that responded. Empty if unknown.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// What the step cost.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The size of the request and reply together: the provider's count, or else an estimate.
    pub fn context_tokens(&self) -> u64 {
        self.context_tokens
    }

    /// How long the model took.
    pub fn duration(&self) -> Duration {
        Duration::from_micros(self.took_us)
    }

    /// How many calls were dropped for repeating another's id, name and arguments.
    pub fn replays(&self) -> u32 {
        self.replays
    }

    /// How many models of a [`Fallback`](crate::Fallback) failed before this one responded.
    pub fn fallbacks(&self) -> u32 {
        self.fallbacks
    }
}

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
