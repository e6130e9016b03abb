use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    machine::{Budget, micros},
    run::{Mailbox, Run},
};

/// How long a journal, or a hook that hears what was spent, still has once the turn is cut short.
const GRACE: Duration = Duration::from_secs(1);

/// A run's working time, and the two things that can cut a wait short: a cancel and the deadline.
pub(crate) struct Clock {
    started: Instant,
    worked_before_us: u64,
    deadline: Option<Instant>,
    mailbox: Arc<Mailbox>,
    /// Whether the machine was told of a cancel when it chose the latest task. The end of the turn
    /// takes the cancel itself away.
    pub(super) has_seen_cancel: bool,
}

/// There was a cancel, or the deadline came.
pub(crate) struct CutShort;

impl Clock {
    pub(crate) fn start(run: &Run) -> Self {
        let (started, worked_before_us) = (Instant::now(), run.machine.elapsed_us());
        let mailbox = run.mailbox.clone();
        Self { started, worked_before_us, deadline: None, mailbox, has_seen_cancel: false }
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

    pub(super) fn has_deadline(&self) -> bool {
        self.deadline.is_some()
    }

    /// Fails if nothing more may begin.
    pub(super) fn check(&self) -> Result<(), CutShort> {
        let is_late = self.deadline.is_some_and(|deadline| deadline <= Instant::now());
        if is_late || self.mailbox.cancel.is_raised() { Err(CutShort) } else { Ok(()) }
    }

    /// Waits for the work until a cancel or the deadline.
    pub(crate) async fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, CutShort> {
        let (work, cancelled) = (pin!(work), pin!(self.mailbox.cancel.raised()));
        let race = select(work, cancelled);
        let first = match self.deadline {
            Some(deadline) => timeout_at(deadline, race).await.map_err(|_| CutShort)?,
            None => race.await,
        };
        match first {
            Either::Left((done, _)) => Ok(done),
            Either::Right(_) => Err(CutShort),
        }
    }

    /// Like [`wait`](Self::wait), for work that deserves a moment to finish.
    pub(super) async fn wait_with_grace<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, CutShort> {
        let mut work = pin!(work);
        if !self.has_seen_cancel
            && let Ok(done) = self.wait(&mut work).await
        {
            return Ok(done);
        }
        timeout(GRACE, work).await.map_err(|_| CutShort)
    }
}
