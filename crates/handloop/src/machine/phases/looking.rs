//! The calls that the host has made before the first step, so that the model starts from evidence.

use crate::{
    machine::{
        history,
        open_calls::Misplaced,
        place::Place,
        rules::Rules,
        state::Machine,
        task::{Now, Task},
        turn::{Looking, Phase},
    },
    message::{Message, Part, Role},
    record::Record,
    wording,
};

impl Machine {
    pub(in crate::machine) fn look(&self, looking: &Looking, rules: &Rules, now: Now<'_>) -> Task {
        if let Some(outcome) = self.interruption(rules, now) {
            return Task::Stop(outcome);
        }
        // A look is of no use to a model that has been asked already, or never will be.
        let is_hopeless = self.exhausted(rules).is_some() && !self.hangs_on_tools(rules, now);
        if self.attempt.is_asking() || is_hopeless {
            return self.ask(None, rules, now);
        }
        // With no turn to follow, a follow-up is the first.
        let delivery =
            if self.messages().is_empty() { self.next_delivery() } else { self.next_steering() };
        if let Some(delivery) = delivery {
            return Task::Record(delivery);
        }
        if looking.taken < rules.count(Place::FirstLook) {
            return Task::Look(looking.taken);
        }
        let found = &self.transcript.calls()[looking.earlier_calls..];
        if found.is_empty() {
            return self.ask(None, rules, now);
        }
        let calls = found.iter().map(|found| (found.call(), found.result()));
        let mut parts =
            vec![Part::text(wording::first_look(calls, &self.transcript.prompt_text()))];
        parts.extend(found.iter().flat_map(|found| found.result.media()).cloned().map(Part::from));
        Task::Record(Record::Looked { message: Message::new(Role::User, parts) })
    }

    pub(in crate::machine) fn take_look(&mut self, message: &Message) -> Result<(), Misplaced> {
        history::check_alone(message)?;
        if self.marks.is_empty() {
            self.mark_turn(message, None);
        }
        self.transcript.add(message.clone());
        self.turn.phase = Phase::Asking { due_notice: None };
        Ok(())
    }
}
