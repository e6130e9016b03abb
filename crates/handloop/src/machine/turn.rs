//! The part of the state that starts afresh with each user message.

use super::{
    budget::Spend,
    conduct::Conduct,
    repeats::{Repeats, Repetition},
};
use crate::{
    message::{Message, ToolCall, ToolResult},
    outcome::{Outcome, Rejection, Stop},
    record::Notice,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Turn {
    /// The message that began it.
    pub(super) request: Option<Message>,
    /// How many calls the run had made before it.
    pub(super) earlier_calls: u64,
    /// What the run had spent before it.
    pub(super) spent_before: Spend,
    pub(super) looks_taken: usize,
    /// What the first looks found, until the model has been shown it.
    pub(super) unshown: Vec<(ToolCall, ToolResult)>,
    pub(super) steps: u32,
    /// The answer or refusal that ends the turn, once there is one.
    pub(super) ending: Option<Outcome>,
    /// How a hook or a check has said that it must end.
    pub(super) halting: Option<Outcome>,
    /// Whether that was for a message which never joined the conversation.
    pub(super) is_refused: bool,
    /// Set once the model has been told that its next reply is the last.
    pub(super) last_step: Option<LastStep>,
    /// What the model must still be told about its last reply.
    pub(super) due_notice: Option<Notice>,
    /// The last step's repeated calls, until the model has been warned.
    pub(super) repetitions: Vec<Repetition>,
    pub(super) repeats: Repeats,
    pub(super) conduct: Conduct,
    pub(super) empty_in_a_row: u32,
    pub(super) broken_in_a_row: u32,
    pub(super) invalid_answers: u32,
    pub(super) checking: Checking,
    /// The latest answer that failed a check.
    pub(super) rejection: Option<Rejection>,
    pub(super) rejections: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LastStep {
    /// The limit that allows no more.
    pub(super) reason: Stop,
    /// The turn's count of steps before it.
    pub(super) steps_before: u32,
}

/// How far the checks on the latest answer have come.
#[derive(Clone, Debug, Default)]
pub(super) enum Checking {
    #[default]
    NotBegun,
    /// They have asked for calls, and these are the results so far.
    Calling(Vec<ToolResult>),
    Passed,
    Failed,
}

impl Turn {
    pub(super) fn after(earlier_calls: u64, spent_before: Spend) -> Self {
        Self { earlier_calls, spent_before, ..Self::default() }
    }

    pub(super) fn refuse(&mut self, outcome: Outcome) {
        self.halting = Some(outcome);
        self.is_refused = true;
    }

    /// The results of the host's own calls that it keeps.
    pub(super) fn hosts_results(&mut self) -> impl Iterator<Item = &mut ToolResult> {
        let checks = match &mut self.checking {
            Checking::Calling(results) => results.as_mut_slice(),
            _ => &mut [],
        };
        self.unshown.iter_mut().map(|(_, result)| result).chain(checks)
    }

    pub(super) fn request_text(&self) -> String {
        self.request.as_ref().map(Message::text).unwrap_or_default()
    }
}
