//! What the driver holds during one step, and how it turns to the machine.

use std::sync::Arc;

use super::{clock::Clock, config::Config};
use crate::{
    error::Error,
    machine::{Now, Task},
    model::{Model, ModelInfo},
    outcome::Outcome,
    record::Record,
    run::Run,
};

pub(super) struct Driver<'a> {
    pub(super) config: &'a Arc<Config>,
    pub(super) run: &'a mut Run,
    pub(super) clock: Clock,
    /// What is known about the loop's own model.
    pub(super) model: ModelInfo,
    /// A tool's fatal error. It is returned once the machine has ended the turn.
    pub(super) fatal: Option<Error>,
    /// Whether the machine was told of a cancel when it chose the latest task.
    pub(super) has_seen_cancel: bool,
    /// Whether the run was halted while the journal did not answer. Nothing may start after that.
    pub(super) is_stalled: bool,
}

impl<'a> Driver<'a> {
    pub(super) fn start(config: &'a Arc<Config>, run: &'a mut Run) -> Self {
        run.machine.begin_attempt();
        let clock = Clock::start(run, &config.rules.budget);
        let model = config.model.info();
        Self { config, run, clock, model, fatal: None, has_seen_cancel: false, is_stalled: false }
    }

    pub(super) fn next_task(&mut self) -> Task {
        self.run.collect_mail();
        self.has_seen_cancel = self.run.mailbox.cancel.is_raised();
        let now = Now {
            at_us: self.clock.now_us(),
            model: &self.model,
            is_cancelled: self.has_seen_cancel,
            meets_condition: self.meets_condition(),
        };
        self.run.machine.next(&self.config.rules, now)
    }

    fn meets_condition(&self) -> bool {
        if self.has_seen_cancel || !self.run.machine.is_between_steps() {
            return false;
        }
        self.config.stop_conditions.iter().any(|condition| condition(self.run))
    }

    pub(super) fn stop(&mut self, outcome: Outcome) -> Result<Outcome, Error> {
        self.run.record(Record::Stopped { outcome: outcome.clone(), at_us: self.clock.now_us() });
        self.run.mailbox.cancel.lower();
        match self.fatal.take() {
            Some(error) => Err(error),
            None => Ok(outcome),
        }
    }

    pub(super) fn wait(&self, outcome: Outcome) -> Outcome {
        // A cancel that came after the end must not hold back queued messages for ever.
        if self.has_seen_cancel {
            self.run.mailbox.cancel.lower();
        }
        outcome
    }
}
