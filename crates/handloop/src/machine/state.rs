//! The state that a run's records fold into, and what the rest of the crate may read of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    attempt::Attempt, budget::Spend, conduct::Habit, history::Ids, open_calls::OpenCalls,
    setup::Setup, turn::Turn,
};
use crate::{
    message::{Message, ToolCall, ToolResult},
    model::Usage,
    outcome::Outcome,
    parse::AnswerType,
    record::{Record, Reply},
    tool::Change,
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
    /// The users' messages in the history that neither the prompt checks nor a model has seen.
    pub(super) unscreened: Vec<Message>,
    /// The results from the host that neither the hooks nor a model has seen.
    pub(super) supplied: Vec<Supplied>,
    /// One for each turn of the conversation.
    pub(super) marks: Vec<Mark>,
    /// The history as it was before each compaction.
    pub(super) uncompacted: Vec<Vec<Message>>,
    pub(super) setup: Arc<Setup>,
    /// Changes that wait until the open calls have their results.
    pub(super) due_changes: Vec<Change>,
    /// It is set from the end of one turn until the next begins.
    pub(super) outcome: Option<Outcome>,
    pub(super) ids: Ids,
    pub(super) usage: Usage,
    pub(super) spent: Spend,
    pub(super) size: Size,
    pub(super) last_reply: Option<Arc<Reply>>,
    pub(super) slowest_reply_us: u64,
    pub(super) habit: Habit,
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
    pub(super) is_screened: bool,
    /// If the prompt checks refused it, how the turn ends in which it would have landed.
    pub(super) refusal: Option<Outcome>,
}

/// A result from the host that the hooks have yet to see.
#[derive(Clone, Debug)]
pub(crate) struct Supplied {
    pub(crate) call: ToolCall,
    pub(crate) result: ToolResult,
    pub(super) is_answer: bool,
    pub(super) output_bytes: usize,
}

/// How things stood when a turn began.
#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub(super) prompt: Message,
    pub(super) label: Option<Arc<str>>,
    /// How many compactions there had been.
    pub(super) compactions: usize,
    /// How long the history was.
    pub(super) messages: usize,
    pub(super) setup: Arc<Setup>,
    /// How the turn ended. It is set when the next begins.
    pub(super) outcome: Option<Outcome>,
    /// Its answer, which counts only once it has passed the checks.
    pub(super) ending: Option<Outcome>,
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
    /// Our estimate of the tools that it offered, if that is known.
    pub(super) tool_tokens: Option<u64>,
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

    /// It is a new `Arc` after each change, if the old one is still held.
    pub(crate) fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    /// Gives this turn's stored type back what no record can hold: its own say about an answer.
    pub(crate) fn know_answer_type(&mut self, answer: AnswerType) {
        Arc::make_mut(&mut self.setup).answer = Some(answer);
    }

    /// Whether a hook or a check has halted the turn, which has yet to stop.
    pub(crate) fn is_halting(&self) -> bool {
        self.turn.halting.is_some() && self.outcome.is_none()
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

    /// The machine of the sub-agent that serves an open call.
    pub(crate) fn sub_agent(&self, call_id: &str) -> Option<&Self> {
        Some(&self.sub_agents.get(call_id)?.machine)
    }

    /// The number of this turn's next step, from 1.
    pub(crate) fn next_step(&self) -> u32 {
        self.turn.steps.saturating_add(1)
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
        let goes_on = self.outcome.is_none() && self.turn.ending.is_none() && !self.is_halting();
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
