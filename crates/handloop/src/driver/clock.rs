use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    machine::{Budget, micros},
    run::{Mailbox, Run},
};

/// How long a journal still has to answer once the run has been halted.
const GRACE: Duration = Duration::from_secs(1);

/// A run's working time, and the two things that can cut a wait short: a cancel and the deadline.
pub(crate) struct Clock {
    started: Instant,
    worked_before_us: u64,
    deadline: Option<Instant>,
    mailbox: Arc<Mailbox>,
}

impl Clock {
    pub(crate) fn start(run: &Run) -> Self {
        let (started, worked_before_us) = (Instant::now(), run.machine.elapsed_us());
        Self { started, worked_before_us, deadline: None, mailbox: run.mailbox.clone() }
    }

    /// Sets the deadline, which moves when a turn begins.
    pub(super) fn keep_to(&mut self, budget: &Budget) {
        let time_left = budget.time_left_us(self.worked_before_us).map(Duration::from_micros);
        self.deadline = time_left.and_then(|left| self.started.checked_add(left));
    }

    /// The run's working time, in microseconds.
    pub(super) fn now_us(&self) -> u64 {
        self.worked_before_us.saturating_add(micros(self.started.elapsed()))
    }

    pub(super) fn is_halted(&self) -> bool {
        let is_late = self.deadline.is_some_and(|deadline| deadline <= Instant::now());
        is_late || self.mailbox.cancel.is_raised()
    }

    /// Like [`unless_halted`](Self::unless_halted), for work that deserves a moment to finish. The
    /// end of a turn takes its cancel away, so the caller says whether there was one.
    pub(super) async fn unless_long_halted<T>(
        &self,
        work: impl Future<Output = T>,
        was_cancelled: bool,
    ) -> Option<T> {
        let mut work = pin!(work);
        if !was_cancelled && let Some(done) = self.unless_halted(&mut work).await {
            return Some(done);
        }
        timeout(GRACE, work).await.ok()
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
