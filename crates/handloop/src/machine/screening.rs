//! The checks on a user's message, which it passes before it is stored or sent.

use std::time::Duration;

use super::{
    attempt::Failure,
    budget::lower,
    halt::Halt,
    history,
    open_calls::Misplaced,
    place::Place,
    rules::Rules,
    state::{Machine, Screening, Unscreened},
    task::Task,
    turn::Halting,
};
use crate::{message::Message, outcome::Outcome, record::Record, wording};

impl Machine {
    /// The task for the earliest message that the prompt checks have yet to see, if there is one. A
    /// handle's `letter` comes last, and joins the run only once they have.
    pub(crate) fn screen(&self, rules: &Rules, letter: Option<&Message>) -> Option<Task> {
        if !rules.has(Place::CheckPrompt) {
            return None;
        }
        let message = self.unscreened().next().map(|(_, message)| message).or(letter)?.clone();
        // Between turns, no deadline would end a check that hangs.
        let patience = lower(rules.turn_budget.time_us, rules.budget.time_us);
        Some(Task::Screen { message, patience: patience.map(Duration::from_micros) })
    }

    /// The messages that neither the checks nor a model has seen, with the positions of their records.
    pub(crate) fn unscreened(&self) -> impl Iterator<Item = (usize, &Message)> {
        let landed = self.unscreened.iter().map(|landed| (landed.record, &landed.message));
        landed.chain(self.queue.iter().filter_map(|queued| match queued.screening {
            Screening::Awaited(record) => Some((record, &queued.message)),
            _ => None,
        }))
    }

    pub(super) fn take_screening(
        &mut self,
        replacement: Option<&Message>,
        refusal: Option<&Outcome>,
    ) -> Result<(), Misplaced> {
        replacement.map(history::check_alone).transpose()?;
        self.goes_unscreened = false;
        if !self.unscreened.is_empty() {
            let landed = self.unscreened.remove(0);
            if replacement.is_some() || refusal.is_some() {
                self.replace_landed(&landed, replacement.unwrap_or(&landed.message), refusal);
            }
            return Ok(());
        }
        let mut queue = self.queue.iter_mut();
        let queued = queue.find(|queued| matches!(queued.screening, Screening::Awaited(_)));
        let queued = queued.ok_or("no message waits for a check")?;
        queued.screening = Screening::Passed;
        if let Some(message) = replacement {
            queued.message = message.clone();
            queued.screening = Screening::Changed;
        }
        if let Some(outcome) = refusal {
            queued.screening = Screening::Refused(outcome.clone());
        }
        Ok(())
    }

    /// A refused message leaves the conversation. It halts this turn only if it began it.
    fn replace_landed(&mut self, old: &Unscreened, new: &Message, refusal: Option<&Outcome>) {
        let Some(landing) = old.landing else { return };
        let kept = refusal.is_none().then(|| new.clone());
        // A compaction or a rewind since it landed has moved it.
        let is_at = |at: &usize| self.messages().get(*at) == Some(&old.message);
        let mut places = [landing.message].into_iter().chain((0..self.messages().len()).rev());
        if let Some(at) = places.find(is_at) {
            self.splice_message(at, kept.clone());
        }
        if !landing.is_prompt {
            return self.transcript.change_steering(landing.turn, &old.message, kept);
        }
        self.transcript.change_prompt(landing.turn, new.clone());
        if let Some(outcome) = refusal
            && landing.turn + 1 == self.marks.len()
        {
            self.turn.halting = Some(Halting::Refusal(outcome.clone()));
        }
    }

    /// Replaces or removes a message, and keeps track of those that wait for the checks.
    pub(super) fn splice_message(&mut self, at: usize, new: Option<Message>) {
        if new.is_none() {
            let landings = self.unscreened.iter_mut().filter_map(|later| later.landing.as_mut());
            for landing in landings {
                landing.message -= usize::from(landing.message > at);
            }
        }
        self.transcript.splice(at, new);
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
