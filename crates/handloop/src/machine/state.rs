//! The state that a run's records fold into, and what the rest of the crate may read of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{attempt::Attempt, budget::Spend, history::Ids, open_calls::OpenCalls, turn::Turn};
use crate::{
    message::{Message, ToolCall},
    model::Usage,
    outcome::Outcome,
    record::{Record, Reply},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    /// It is always valid, since a reply with calls joins it only together with all their results.
    pub(super) history: Vec<Message>,
    /// The latest calls, while some of them have no result.
    pub(super) open_calls: Option<OpenCalls>,
    /// The sub-agents that serve open calls, by the id of the call.
    pub(super) sub_agents: BTreeMap<Arc<str>, SubAgent>,
    /// The host's messages that have not joined the history yet.
    pub(super) queue: Vec<Queued>,
    /// The keys of all the messages that were ever queued.
    pub(super) queued_keys: BTreeSet<Arc<str>>,
    /// It is set from the end of one turn until the next begins.
    pub(super) outcome: Option<Outcome>,
    pub(super) ids: Ids,
    pub(super) usage: Usage,
    pub(super) spent: Spend,
    pub(super) size: Size,
    pub(super) last_reply: Option<Arc<Reply>>,
    pub(super) slowest_reply_us: u64,
    pub(super) turn: Turn,
    pub(super) attempt: Attempt,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SubAgent {
    pub(super) machine: Machine,
    pub(super) records: Vec<Record>,
}

#[derive(Clone, Debug)]
pub(super) struct Queued {
    pub(super) message: Message,
    /// A follow-up waits for the end of the turn. Any other message steers it.
    pub(super) is_follow_up: bool,
}

/// The size of the conversation, in tokens.
#[derive(Clone, Debug, Default)]
pub(super) struct Size {
    /// Our own estimate of the history.
    pub(super) estimated: u64,
    pub(super) measured: Option<Measured>,
    /// The size that each model has refused, by its name.
    pub(super) refused: BTreeMap<String, u64>,
}

/// The latest count of a whole request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measured {
    pub(super) tokens: u64,
    /// Our estimate of the history at that time.
    pub(super) estimated: u64,
}

impl Machine {
    pub(crate) fn history(&self) -> &[Message] {
        &self.history
    }

    pub(crate) fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    pub(crate) fn usage(&self) -> Usage {
        self.usage
    }

    /// The run's working time up to its latest record, in microseconds.
    pub(crate) fn elapsed_us(&self) -> u64 {
        self.spent.time_us
    }

    /// The message that began this turn.
    pub(crate) fn request(&self) -> Option<&Message> {
        self.turn.request.as_ref()
    }

    /// How many calls the run had made when this turn began.
    pub(crate) fn earlier_calls(&self) -> u64 {
        self.turn.earlier_calls
    }

    /// The call with this id, if it has no result yet.
    pub(crate) fn open_call(&self, id: &str) -> Option<&ToolCall> {
        self.open_calls.as_ref()?.call(id)
    }

    pub(crate) fn queued(&self) -> impl Iterator<Item = &Message> {
        self.queue.iter().map(|queued| &queued.message)
    }

    /// Whether the record queues a message whose key has been seen before.
    pub(crate) fn has_had(&self, record: &Record) -> bool {
        matches!(record, Record::Queued { key: Some(key), .. } if self.queued_keys.contains(key))
    }

    /// Whether a step has ended and the turn would go on, which is the moment for stop conditions.
    pub(crate) fn is_between_steps(&self) -> bool {
        let goes_on = self.outcome.is_none() && self.turn.ending.is_none();
        let is_busy = self.open_calls.is_some() || self.attempt.is_asking();
        goes_on && !is_busy && !self.attempt.has_failed() && self.turn.steps > 0
    }

    /// The size of the history, with the last request's instructions and tools.
    pub(crate) fn context_tokens(&self) -> u64 {
        let measured = self.size.measured.unwrap_or_default();
        let added_since = self.size.estimated.saturating_sub(measured.estimated);
        measured.tokens.saturating_add(added_since)
    }

    /// The place of the queued message that lands first. Steering goes before follow-ups.
    pub(super) fn next_queued(&self) -> Option<usize> {
        if self.queue.is_empty() {
            return None;
        }
        Some(self.queue.iter().position(|queued| !queued.is_follow_up).unwrap_or(0))
    }

    /// The place of the first queued message that may land in the middle of a turn.
    pub(super) fn next_steering(&self) -> Option<usize> {
        // With no turn to follow, a follow-up is the first.
        if self.history.is_empty() {
            return self.next_queued();
        }
        self.queue.iter().position(|queued| !queued.is_follow_up)
    }
}
