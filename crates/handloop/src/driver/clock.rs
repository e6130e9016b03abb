use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use tokio::time::{Instant, timeout_at};

use crate::{Budget, Run, budget::micros, handle::Mailbox};

/// A run's working time, and the two things that can cut a wait short: a cancel and the deadline.
pub(super) struct Clock {
    started: Instant,
    before_us: u64,
    deadline: Option<Instant>,
    mailbox: Arc<Mailbox>,
}

impl Clock {
    pub(super) fn start(run: &Run, budget: &Budget) -> Self {
        let (started, before_us) = (Instant::now(), run.machine.spent.time_us);
        let left =
            budget.time_us.map(|limit| Duration::from_micros(limit.saturating_sub(before_us)));
        let deadline = left.and_then(|left| started.checked_add(left));
        Self { started, before_us, deadline, mailbox: run.mailbox.clone() }
    }

    /// The run's working time, in microseconds.
    pub(super) fn now(&self) -> u64 {
        self.before_us.saturating_add(micros(self.started.elapsed()))
    }

    pub(super) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Gives `None` if the run was halted first. The machine then says what follows.
    pub(super) async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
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
