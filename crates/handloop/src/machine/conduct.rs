//! What a run remembers of how its model acts. `guidance.rs` draws the conclusions.

use std::{collections::BTreeSet, mem};

use super::{open_calls::OpenCalls, repeats::key_of};
use crate::{
    message::{Message, Status, ToolCall},
    record::{Doubt, NoticeKind, Reply},
    tool::{Effect, Toolbox},
    wording::ANSWER_TOOL,
};

/// The part that starts afresh with each turn.
#[derive(Clone, Debug, Default)]
pub(super) struct Conduct {
    /// The model's choice for the coming step, once it has made one. It can be no tool.
    pub(super) choice: Option<Option<String>>,
    /// Whether it has been told that it made no call. That happens once in a turn.
    pub(super) was_nudged: bool,
    /// The tools whose calls the loop has just sent back. It is not made to call those again.
    sent_back: BTreeSet<String>,
    /// Whether that was for a guess, so that the next call can only be a look-up.
    lacks_value: bool,
    /// Whether a call of the last step failed.
    pub(super) needs_remedy: bool,
    pub(super) fruitless_steps: u32,
    /// The latest message that the user added to the turn.
    pub(super) steering: Option<Message>,
    /// Whether the host has refused a call, or the model has run out of new ones.
    pub(super) is_left_alone: bool,
    /// The calls that were sent back for their values.
    pub(super) doubted: Vec<(ToolCall, Doubt)>,
    /// The writes that have succeeded, by the hash of the call.
    writes: BTreeSet<u64>,
    /// The other calls since the last of those, whose results therefore still hold.
    others: BTreeSet<u64>,
}

/// What a run has shown of its model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Habit {
    #[default]
    Unknown,
    /// Its first call came unprompted.
    Acts,
    /// It named a tool, and called only when it was told to.
    Narrates,
}

impl Habit {
    pub(super) fn is_guided(self, is_small: bool) -> bool {
        is_small || self == Self::Narrates
    }
}

impl Conduct {
    /// The tools from which the model chooses.
    pub(super) fn options(&self, tools: &Toolbox) -> Vec<String> {
        let is_read = |name: &str| tools.effect(name) == Effect::Read;
        // A tool that says nothing of its effect is a write, so there may be no read at all.
        let wants_read = self.lacks_value && tools.names().any(is_read);
        let is_option = |name: &&str| {
            *name != ANSWER_TOOL
                && !self.sent_back.contains(*name)
                && (!wants_read || is_read(name))
        };
        tools.names().filter(is_option).map(String::from).collect()
    }

    pub(super) fn has_made(&self, call: &ToolCall) -> bool {
        self.writes.contains(&key_of(call)) || self.others.contains(&key_of(call))
    }

    /// The user may have given what was missing, or asked for something again.
    pub(super) fn steer(&mut self, message: &Message) {
        let Self { writes, doubted, was_nudged, .. } = mem::take(self);
        *self = Self {
            writes,
            doubted,
            was_nudged,
            steering: Some(message.clone()),
            ..Self::default()
        };
    }

    pub(super) fn take_reply(&mut self, reply: &Reply) {
        self.choice = None;
        self.was_nudged |=
            reply.notice.as_ref().is_some_and(|notice| notice.kind == NoticeKind::NoCall);
        self.lacks_value = reply.sent_back.iter().any(|sent| sent.doubt == Doubt::Guess);
        self.sent_back.clear();
        for call in reply.message.calls() {
            if let Some(doubt @ (Doubt::Guess | Doubt::Early)) = reply.doubt(call.id()) {
                self.doubted.push((call.clone(), doubt));
            }
            if matches!(reply.doubt(call.id()), Some(Doubt::Guess | Doubt::Repeat)) {
                self.sent_back.insert(call.name().into());
                // A model that makes it again unforced means it.
                self.writes.remove(&key_of(call));
                self.others.remove(&key_of(call));
            }
        }
    }

    /// Takes the results of a step.
    pub(super) fn observe(&mut self, calls: &OpenCalls) {
        self.fruitless_steps += 1;
        let has_failed = calls.results().any(|(_, result)| result.status() == Status::Failed);
        // Making a failed call again mends nothing.
        self.needs_remedy = has_failed || (self.needs_remedy && !self.sent_back.is_empty());
        for (slot, result) in calls.finished() {
            let has_succeeded = result.status() == Status::Ok;
            if has_succeeded {
                self.fruitless_steps = 0;
            }
            self.is_left_alone |= matches!(result.status(), Status::Denied | Status::Interrupted);
            match slot.starts.last() {
                Some(effect) if has_succeeded && *effect != Effect::Read => {
                    self.others.clear();
                    self.writes.insert(key_of(&slot.call));
                }
                Some(_) => drop(self.others.insert(key_of(&slot.call))),
                None => {}
            }
        }
        self.is_left_alone |=
            self.fruitless_steps > 0 && !self.needs_remedy && !self.sent_back.is_empty();
    }
}
