//! One timer for a whole exchange. A new one for each read would cost more than the read.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use tokio::time::{Instant, Sleep, sleep_until};

/// As good as for ever, and an `Instant` can hold it.
const LONGEST: Duration = Duration::from_secs(30 * 365 * 24 * 60 * 60);

pub(super) struct Watchdog {
    timer: Pin<Box<Sleep>>,
    silence: Duration,
    end: Instant,
}

/// Which limit was reached.
pub(super) enum Late {
    Silent,
    Endless,
}

impl Watchdog {
    pub(super) fn new(silence: Duration) -> Self {
        let end = Instant::now() + LONGEST;
        Self { timer: Box::pin(sleep_until(end)), silence: silence.min(LONGEST), end }
    }

    /// Limits all later waits together.
    pub(super) fn end_in(&mut self, time: Duration) {
        self.end = Instant::now() + time.min(LONGEST);
    }

    pub(super) async fn wait<T>(&mut self, io: impl Future<Output = T>) -> Result<T, Late> {
        let (mut io, mut deadline) = (pin!(io), None);
        poll_fn(|cx| {
            if let Poll::Ready(done) = io.as_mut().poll(cx) {
                return Poll::Ready(Ok(done));
            }
            let deadline =
                *deadline.get_or_insert_with(|| self.end.min(Instant::now() + self.silence));
            // A timer that is set too early is left so until it rings.
            while deadline < self.timer.deadline() || self.timer.as_mut().poll(cx).is_ready() {
                if deadline == self.timer.deadline() {
                    return Poll::Ready(Err(if deadline == self.end {
                        Late::Endless
                    } else {
                        Late::Silent
                    }));
                }
                self.timer.as_mut().reset(deadline);
            }
            Poll::Pending
        })
        .await
    }
}
