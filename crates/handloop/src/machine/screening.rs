//! The checks on a user's message, which it passes before the loop stores or sends it.

use std::time::Duration;

use super::{
    attempt::Failure,
    halt::Halt,
    history,
    open_calls::Misplaced,
    rules::Rules,
    state::Machine,
    task::{Now, Task},
};
use crate::{message::Message, outcome::Outcome, record::Record, wording};

impl Machine {
    /// The task for a message that the prompt checks have yet to see, if there is one.
    pub(super) fn screen(&self, rules: &Rules, now: Now<'_>) -> Option<Task> {
        let is_cut_short = now.is_cancelled
            || self.attempt.has_failed_tool
            || self.is_out_of_time(rules, now.at_us);
        if !rules.checks_prompts || is_cut_short {
            return None;
        }
        let message = self.unscreened().next().or(now.letter)?.clone();
        // Between turns, no turn's deadline would end a check that hangs.
        let patience = rules.turn_budget.time_us.filter(|_| self.outcome.is_some());
        Some(Task::Screen { message, patience: patience.map(Duration::from_micros) })
    }

    /// The users' messages that neither the prompt checks nor a model has seen, oldest first.
    pub(crate) fn unscreened(&self) -> impl Iterator<Item = &Message> {
        let queued = self.queue.iter().filter(|queued| !queued.is_screened);
        self.unscreened.iter().chain(queued.map(|queued| &queued.message))
    }

    pub(super) fn take_screening(
        &mut self,
        replacement: Option<&Message>,
        refusal: Option<&Outcome>,
    ) -> Result<(), Misplaced> {
        if replacement.is_some_and(|message| !history::can_stand_alone(message)) {
            return Err("its message cannot stand alone");
        }
        if !self.unscreened.is_empty() {
            let original = self.unscreened.remove(0);
            self.replace_landed(&original, replacement.unwrap_or(&original), refusal);
            return Ok(());
        }
        let queued = self.queue.iter_mut().find(|queued| !queued.is_screened);
        let queued = queued.ok_or("no message waits for a check")?;
        queued.is_screened = true;
        queued.refusal = refusal.cloned();
        if let Some(message) = replacement {
            queued.message = message.clone();
        }
        Ok(())
    }

    /// A refused message leaves the history. It halts this turn only if it began it.
    fn replace_landed(&mut self, old: &Message, new: &Message, refusal: Option<&Outcome>) {
        if let Some(at) = self.history.iter().rposition(|message| message.ptr_eq(old)) {
            self.splice_history(at, refusal.is_none().then(|| new.clone()));
        }
        if let Some(mark) = self.marks.iter_mut().rfind(|mark| mark.prompt.ptr_eq(old)) {
            mark.prompt = new.clone();
        }
        if self.turn.request.as_ref().is_some_and(|request| request.ptr_eq(old)) {
            self.turn.request = Some(new.clone());
            if let Some(outcome) = refusal {
                self.turn.refuse(outcome.clone());
            }
        }
    }
}

/// The record of what the checks made of `original`: the message that they left, or their halt.
pub(crate) fn screened(
    original: &Message,
    judged: Result<Message, Halt>,
    at_us: u64,
) -> Result<Record, Failure> {
    let (message, refusal) = match judged {
        Ok(message) if message == *original => (None, None),
        Ok(message) => (Some(history::as_user(message)), None),
        Err(halt) => (Some(Message::user(wording::REFUSED_PROMPT)), Some(halt.into_outcome()?)),
    };
    Ok(Record::Screened { message, refusal, at_us })
}
