use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{notice::Notice, share::Share};
use crate::{
    message::{Message, ToolResult},
    model::{Finish, Usage},
    support::json::is_zero,
};

/// A model's response as the loop read it. There is one for each step.
// What must not run is part of this record, not a later one, so that no crash can separate them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub(crate) message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<Message>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refusals: Vec<ToolResult>,
    /// Which of the refused calls were well formed, and why they were refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sent_back: Vec<SentBack>,
    /// Whether the model was known to be small.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) small: bool,
    /// Whether its words were kept from watchers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) held_back: bool,
    /// What the model must be told about this reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) notice: Option<Notice>,
    /// The answer, where that is not simply the message's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<String>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) duplicates: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) fallbacks: u32,
    pub(crate) finish: Finish,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) context_tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) context_window: Option<u64>,
    /// Our estimate of the definitions that were sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tool_tokens: Option<u64>,
    pub(crate) output_share: Share,
    pub(crate) took_us: u64,
    pub(crate) at_us: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SentBack {
    pub(crate) call: Arc<str>,
    pub(crate) doubt: Doubt,
}

/// Why the loop sent a well-formed call back to the model. See [`Reply::doubt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// It is a write, and one of its values [comes from nowhere](crate::LoopBuilder::check_values).
    Guess,
    /// It [depends on](crate::LoopBuilder::wait_for_results) an earlier call of its reply.
    Early,
    /// It has [been made already](crate::LoopBuilder::skip_repeats).
    Repeat,
    /// It is a write, made in place of the call that the model [had chosen](crate::LoopBuilder::choose_first).
    Unchosen,
}

impl Reply {
    /// Why the call with this id was sent back, if it was.
    pub fn doubt(&self, call_id: &str) -> Option<Doubt> {
        Some(self.sent_back.iter().find(|sent| *sent.call == *call_id)?.doubt)
    }

    /// The message as it stands in the history, with its calls repaired or rescued. An empty
    /// reply has no parts and is not in the history, unless the token limit cut its reasoning short.
    /// An answer is as the checks left it, and has no parts if its turn ended before they could see it.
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
    pub fn duplicates(&self) -> u32 {
        self.duplicates
    }

    /// How many models of a [`Fallback`](crate::Fallback) failed before this one responded.
    pub fn fallbacks(&self) -> u32 {
        self.fallbacks
    }
}
