//! Going back to before an earlier turn, and the marks that make that possible.

use std::sync::Arc;

use super::{
    open_calls::Misplaced,
    state::{Machine, Mark},
    turn::{Checking, Turn},
};
use crate::{
    message::{Message, estimated_tokens},
    outcome::Stop,
};

impl Machine {
    /// The message that began each turn of the conversation as it now stands.
    pub(crate) fn prompts(&self) -> impl ExactSizeIterator<Item = &Message> {
        self.marks.iter().map(|mark| &mark.prompt)
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = Option<&str>> {
        self.marks.iter().map(|mark| mark.label.as_deref())
    }

    pub(super) fn label_turn(&mut self, label: Option<Arc<str>>) {
        if let Some(mark) = self.marks.last_mut() {
            mark.label = label;
        }
    }

    /// Notes how things stand just before `prompt` joins the history.
    pub(super) fn mark_turn(&mut self, prompt: &Message) {
        self.turn.request = Some(prompt.clone());
        self.marks.push(Mark {
            prompt: prompt.clone(),
            label: None,
            compactions: self.uncompacted.len(),
            messages: self.history.len(),
            setup: self.setup.clone(),
            outcome: None,
            ending: None,
        });
    }

    /// Replaces or removes one message, and keeps the marks after it in their places.
    pub(super) fn splice_history(&mut self, at: usize, new: Option<Message>) {
        let old_tokens = self.history[at].estimated_tokens();
        self.size.estimated = self.size.estimated.saturating_sub(old_tokens);
        if let Some(message) = new {
            self.size.estimated += message.estimated_tokens();
            self.history[at] = message;
            return;
        }
        self.history.remove(at);
        for mark in self.marks.iter_mut().rev() {
            if mark.compactions < self.uncompacted.len() || mark.messages <= at {
                break;
            }
            mark.messages -= 1;
        }
    }

    /// What was spent stays spent, and no call's id is used again.
    pub(super) fn rewind(&mut self, turn: usize) -> Result<(), Misplaced> {
        let mark = self.marks.get(turn).ok_or("there is no such turn")?.clone();
        self.marks.truncate(turn);
        if let Some(history) = self.uncompacted.drain(mark.compactions..).next() {
            self.history = history;
        }
        self.history.truncate(mark.messages);
        self.size.estimated = estimated_tokens(&self.history);
        self.size.measured = None;
        self.setup = mark.setup;

        self.turn = Turn::after(self.ids.count(), self.spent);
        self.outcome = None;
        let Some(before) = self.marks.last() else { return Ok(()) };
        self.turn.request = Some(before.prompt.clone());
        if before.outcome.is_none() && before.ending.is_some() {
            self.turn.ending.clone_from(&before.ending);
        } else {
            // A turn that the next prompt cut short has no outcome of its own.
            self.outcome = Some(before.outcome.clone().unwrap_or(Stop::Cancelled.into()));
        }
        Ok(())
    }

    /// Notes how far the turn came, as the next begins.
    pub(super) fn close_mark(&mut self) {
        let Some(mark) = self.marks.last_mut() else { return };
        mark.outcome.clone_from(&self.outcome);
        mark.ending = self.turn.ending.take();
        if mark.outcome.is_none() && matches!(self.turn.checking, Checking::Passed) {
            mark.outcome = mark.ending.take();
        }
    }
}
