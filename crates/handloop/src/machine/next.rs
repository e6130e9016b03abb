//! Which task comes next. The order of the questions here is the order of a run's priorities.

use super::{
    attempt::{Failure, Stage},
    limits::Outlook,
    rules::Rules,
    state::Machine,
    task::{Now, Task},
};
use crate::{
    outcome::{Outcome, Stop},
    record::Record,
};

impl Machine {
    pub(crate) fn next(&self, rules: &Rules, now: Now<'_>) -> Task {
        if let Some(failure) = self.failure(rules, now) {
            return Task::Fail(failure);
        }
        if let Some(task) = self.screen(rules, now) {
            return task;
        }
        let halt = self.halt(rules, now);
        if halt.is_none()
            && let Some(task) = self.revise(rules)
        {
            return task;
        }
        if let Some(calls) = &self.open_calls {
            // Every call gets a result, even when the run cannot wait for it.
            if halt.is_some() {
                return Task::Record(Record::settled(calls.abandon_first(), now.at_us));
            }
            return self.next_for_calls(calls, rules, now.at_us);
        }
        if let Some(outcome) = &self.outcome {
            return self.after_turn(outcome, halt);
        }
        if let Some(halting) = &self.turn.halting {
            return Task::Stop(halting.clone());
        }
        if let Some(ending) = &self.turn.ending {
            return self.end_turn(ending, rules, halt);
        }
        if let Some(stop) = halt {
            return Task::Stop(self.unanswered(stop));
        }
        if self.attempt.is_asking() {
            return self.ask(rules, now);
        }
        if self.hangs_on_tools(rules, now) {
            if self.attempt.has_reply() {
                return Task::EndStep;
            }
            return Task::Measure(self.question(rules));
        }
        if let Some(stop) = self.exhausted(rules) {
            return Task::Stop(self.unanswered(stop));
        }
        if let Some(notice) = &self.turn.due_notice {
            return Task::Record(Record::Noticed(notice.clone()));
        }
        if let Some(index) = self.next_steering() {
            return Task::Record(Record::Delivered { index });
        }
        if let Some(task) = self.look(rules) {
            return task;
        }
        self.open_request(rules, now)
    }

    /// Why the loop must return an error, if it must.
    fn failure(&self, rules: &Rules, now: Now<'_>) -> Option<Failure> {
        let has_message =
            !self.history.is_empty() || !self.queue.is_empty() || now.letter.is_some();
        if !has_message && self.outcome.is_none() && !self.is_halting() {
            return Some(Failure::NoPrompt);
        }
        match &self.attempt.stage {
            // A cancel may be why the request failed, and it is what the host asked for.
            Stage::Failed(failure) if !now.is_cancelled => Some(failure.clone()),
            Stage::Replied if self.has_unpriced_reply(rules) => Some(Failure::Unpriced),
            _ => None,
        }
    }

    /// Why the turn must end at once, if it must.
    fn halt(&self, rules: &Rules, now: Now<'_>) -> Option<Stop> {
        if self.attempt.has_failed_tool {
            Some(Stop::Failed)
        } else if self.is_halting() {
            Some(Stop::Halted)
        } else if now.is_cancelled {
            Some(Stop::Cancelled)
        } else if now.meets_condition {
            Some(Stop::Condition)
        } else if self.is_out_of_time(rules, now.at_us) {
            Some(Stop::TimeBudget)
        } else {
            None
        }
    }

    /// A turn that has ended stays so, unless a queued message begins another.
    fn after_turn(&self, outcome: &Outcome, halt: Option<Stop>) -> Task {
        if halt.is_none()
            && let Some(index) = self.next_queued()
        {
            return Task::Record(Record::Delivered { index });
        }
        Task::Wait(outcome.clone())
    }

    /// The model has answered or refused. The checks and the queue can still keep the run going.
    fn end_turn(&self, ending: &Outcome, rules: &Rules, halt: Option<Stop>) -> Task {
        if let Some(answer) = &ending.answer
            && self.awaits_checks(rules)
        {
            return match halt {
                Some(stop) => Task::Stop(self.unanswered(stop)),
                None => self.check(answer, ending.stop, rules),
            };
        }
        let may_go_on = ending.stop == Stop::Answered && halt.is_none();
        if may_go_on && let Some(index) = self.next_queued() {
            return Task::Record(Record::Delivered { index });
        }
        Task::Stop(ending.clone().published())
    }

    /// Only the model can move the turn on now. It is first told of any limit that is near.
    fn open_request(&self, rules: &Rules, now: Now<'_>) -> Task {
        let notice = match self.outlook(rules, now.at_us) {
            Outlook::Stop(stop) => return Task::Stop(self.unanswered(stop)),
            Outlook::Tell(notice) => Some(notice),
            Outlook::Clear => None,
        };
        if self.attempt.has_reply() {
            return Task::EndStep;
        }
        match notice {
            Some(notice) => Task::Record(Record::Noticed(notice)),
            None => self.ask(rules, now),
        }
    }

    fn ask(&self, rules: &Rules, now: Now<'_>) -> Task {
        match self.plan_compaction(rules, now.model) {
            Some(plan) => Task::Compact(plan),
            None => Task::Ask(self.question(rules)),
        }
    }
}
