//! Which task comes next.

use super::{
    attempt::{Failure, Stage},
    place::Place,
    rules::Rules,
    state::Machine,
    task::{Now, Task},
    turn::Phase,
};

impl Machine {
    pub(crate) fn next(&self, rules: &Rules, now: Now<'_>) -> Task {
        if let Some(task) = self.in_any_phase(rules, now) {
            return task;
        }
        let task = match &self.turn.phase {
            Phase::Looking(looking) => self.look(looking, rules, now),
            Phase::Asking { due_notice } => self.ask(due_notice.as_ref(), rules, now),
            Phase::Calling(calling) => self.call(calling, rules, now),
            Phase::Checking(checking) => self.check(checking, rules, now),
            Phase::Ended { outcome, .. } => self.after_turn(outcome, rules, now),
        };
        match task {
            Task::Stop(outcome) if outcome.answer().is_none() && rules.has(Place::AfterFailure) => {
                Task::CleanUp(outcome)
            }
            task => task,
        }
    }

    /// A failure, a user's message, a supplied result and a change of tools can come at any time.
    fn in_any_phase(&self, rules: &Rules, now: Now<'_>) -> Option<Task> {
        if let Some(failure) = self.failure(rules, now) {
            return Some(Task::Fail(failure));
        }
        if self.cut_short(rules, now).is_some() {
            return None;
        }
        if let Some(task) = self.screen(rules, now.letter) {
            return Some(task);
        }
        if rules.has(Place::AfterTool)
            && let Some(supplied) = self.supplied.first()
        {
            return Some(Task::Revise(Box::new(supplied.clone())));
        }
        if rules.awaits_tools && self.outcome().is_none() && !self.is_halting() {
            return Some(Task::Equip);
        }
        None
    }

    /// Why the loop must return an error, if it must.
    fn failure(&self, rules: &Rules, now: Now<'_>) -> Option<Failure> {
        let has_message =
            !self.messages().is_empty() || !self.queue.is_empty() || now.letter.is_some();
        if !has_message && self.outcome().is_none() && !self.is_halting() {
            return Some(Failure::NoPrompt);
        }
        match &self.attempt.stage {
            // A cancel may be why the request failed, and it is what the host asked for.
            Stage::Failed(failure) if !now.is_cancelled => Some(failure.clone()),
            Stage::Replied if self.has_unpriced_reply(rules) => Some(Failure::Unpriced),
            _ => None,
        }
    }
}
