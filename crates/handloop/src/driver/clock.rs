use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use tokio::time::{Instant, timeout_at};

use crate::{
    machine::{Budget, micros},
    run::{Mailbox, Run},
};

/// A run's working time, and the two things that can cut a wait short: a cancel and the deadline.
pub(crate) struct Clock {
    started: Instant,
    worked_before_us: u64,
    deadline: Option<Instant>,
    mailbox: Arc<Mailbox>,
}

impl Clock {
    pub(crate) fn start(run: &Run, budget: &Budget) -> Self {
        let started = Instant::now();
        let worked_before_us = run.machine.elapsed_us();
        let time_left = budget.time_left_us(worked_before_us).map(Duration::from_micros);
        let deadline = time_left.and_then(|left| started.checked_add(left));
        Self { started, worked_before_us, deadline, mailbox: run.mailbox.clone() }
    }

    /// The run's working time, in microseconds.
    pub(super) fn now_us(&self) -> u64 {
        self.worked_before_us.saturating_add(micros(self.started.elapsed()))
    }

    /// Gives `None` if the run was halted first. The machine then says what follows.
    pub(crate) async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let (work, cancelled) = (pin!(work), pin!(self.mailbox.cancel.raised()));
        let race = select(work, cancelled);
        let first = match self.deadline {
            Some(deadline) => timeout_at(deadline, race).await.ok()?,
            None => race.await,
        };
        match first {
            Either::Left((done, _)) => Some(done),
            Either::Right(_) => None,
        }
    }
}
