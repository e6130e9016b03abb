//! What the driver holds during one step, and how it turns to the machine.

use std::sync::Arc;

use super::{clock::Clock, config::Config};
use crate::{
    error::Error,
    machine::{Changes, Failure, Now, Setup, Task},
    message::Message,
    model::{Model, ModelInfo},
    outcome::{Outcome, Stop},
    record::Record,
    run::Run,
};

pub(super) struct Driver<'a> {
    /// The loop as it was built.
    built: &'a Arc<Config>,
    /// The loop as it serves this run, and the setup that it was fitted to.
    pub(super) config: Arc<Config>,
    setup: Option<Arc<Setup>>,
    pub(super) run: &'a mut Run,
    pub(super) clock: Clock,
    /// What is known about the agent's own model.
    pub(super) model: ModelInfo,
    pub(super) prepared: Option<Prepared>,
    /// A tool's fatal error. It is returned once the machine has ended the turn.
    pub(super) fatal: Option<Error>,
    /// Whether the machine was told of a cancel when it chose the latest task.
    pub(super) has_seen_cancel: bool,
    /// Whether the run was halted while the journal did not answer. Nothing may start after that.
    pub(super) is_stalled: bool,
}

/// What the hooks changed when they were asked ahead of a step. It holds until the run moves on.
pub(super) struct Prepared {
    pub(super) records: usize,
    pub(super) changes: Changes,
    /// Whether watchers have been told that the step has started.
    pub(super) has_started: bool,
}

impl<'a> Driver<'a> {
    pub(super) fn start(built: &'a Arc<Config>, run: &'a mut Run) -> Self {
        run.machine.begin_attempt();
        let mut clock = Clock::start(run);
        clock.keep_to(&run.machine.budget(&built.rules));
        Self {
            built,
            config: built.clone(),
            setup: None,
            run,
            clock,
            model: ModelInfo::default(),
            prepared: None,
            fatal: None,
            has_seen_cancel: false,
            is_stalled: false,
        }
    }

    pub(super) fn next_task(&mut self) -> Task {
        if let Err(problem) = self.fit_to_run() {
            return Task::Fail(Failure::Mistake(problem));
        }
        // Between two tasks nothing is under way, so any request that still has a meter was dropped.
        if !self.run.is_sub_agent {
            self.run.record_spent(self.run.meters.abandon());
        }
        let letter = self.take_mail();
        self.clock.keep_to(&self.run.machine.budget(&self.config.rules));
        self.has_seen_cancel = self.run.mailbox.cancel.is_raised();
        let now = Now {
            at_us: self.clock.now_us(),
            model: &self.model,
            is_cancelled: self.has_seen_cancel,
            meets_condition: self.meets_condition(),
            letter: letter.as_ref(),
        };
        self.run.machine.next(&self.config.rules, now)
    }

    fn fit_to_run(&mut self) -> Result<(), String> {
        let setup = self.run.machine.setup();
        if self.setup.as_ref().is_some_and(|fitted| Arc::ptr_eq(fitted, setup)) {
            return Ok(());
        }
        self.config = self.built.serving(setup)?;
        self.setup = Some(setup.clone());
        self.model = self.config.model.info();
        self.run.feed.hold_back(self.config.hold_back_answers);
        Ok(())
    }

    /// Records the handles' messages, or returns the first if the prompt checks must see it before.
    pub(super) fn take_mail(&mut self) -> Option<Message> {
        if self.config.rules.checks_prompts {
            return self.run.first_letter();
        }
        self.run.collect_mail();
        None
    }

    /// Records what came of a task, or tells the machine why nothing did.
    pub(super) fn conclude(&mut self, result: Result<Record, Failure>) {
        match result {
            Ok(record) => self.run.record(record),
            Err(failure) => self.run.machine.hear(failure.into()),
        }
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
        // The host's own answer came in no delta.
        if outcome.stop() == Stop::Halted
            && let Some(answer) = outcome.answer()
        {
            self.run.feed.release(answer);
        }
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
