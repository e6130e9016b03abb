//! The limit that a provider's requests share.

mod pace;
#[cfg(test)]
mod tests;
mod window;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Notify, Semaphore, SemaphorePermit},
    time::{Instant, timeout_at},
};

use pace::{Pace, Ticket};
use window::Quota;

/// How fast requests may be sent. Give clones of one to all the [providers](crate::ProviderBuilder::rate_limit)
/// that share an account's limits. A request that must wait does so in turn, and a cancel ends the wait.
///
/// With or without numbers, a 429 pauses all the requests that share it and spaces them out, until the
/// server has stopped refusing. Each `with_` method makes a new limit, so clone it last.
///
/// ```
/// use std::time::Duration;
///
/// use handloop_providers::{Provider, RateLimit};
///
/// let minute = Duration::from_secs(60);
/// let limit = RateLimit::new().with_requests(500, minute).with_tokens(200_000, minute).with_concurrency(32);
/// let large = Provider::builder("ollama:qwen3:32b").rate_limit(limit.clone()).build()?;
/// let small = Provider::builder("ollama:qwen3:8b").rate_limit(limit).build()?;
/// # Ok::<(), handloop::ModelError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct RateLimit(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    limits: Limits,
    places: Option<Semaphore>,
    /// It is fair, so whoever has it is first in line.
    line: tokio::sync::Mutex<()>,
    pace: Mutex<Pace>,
    /// Wakes the first in line when an estimate has been replaced, which may have made room.
    corrected: Notify,
}

#[derive(Clone, Copy, Debug, Default)]
struct Limits {
    requests: Option<Quota>,
    tokens: Option<Quota>,
    concurrency: Option<usize>,
}

/// Leave to send one request.
pub(crate) struct Pass<'a> {
    limit: &'a RateLimit,
    ticket: Ticket,
    _place: Option<SemaphorePermit<'a>>,
}

impl RateLimit {
    /// No numbers: it only slows down on a 429. Each provider has such a limit by default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends at most `count` requests, retries included, in any stretch of time as long as `period`.
    #[must_use]
    pub fn with_requests(self, count: u64, period: Duration) -> Self {
        Self::of(Limits { requests: Some(Quota { most: count, period }), ..self.0.limits })
    }

    /// The same for input and output tokens. A request counts as a token for every four bytes until its
    /// response gives the real count. One that is over the limit by itself is sent alone.
    #[must_use]
    pub fn with_tokens(self, count: u64, period: Duration) -> Self {
        Self::of(Limits { tokens: Some(Quota { most: count, period }), ..self.0.limits })
    }

    /// Has at most `count` requests open at once.
    #[must_use]
    pub fn with_concurrency(self, count: usize) -> Self {
        Self::of(Limits { concurrency: Some(count), ..self.0.limits })
    }

    fn of(limits: Limits) -> Self {
        let places =
            limits.concurrency.map(|count| Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let pace = Mutex::new(Pace::new(limits.requests, limits.tokens));
        Self(Arc::new(Shared { limits, places, pace, ..Shared::default() }))
    }

    /// Says which limit makes no sense, if one does not.
    pub(crate) fn check(&self) -> Result<(), String> {
        let Limits { requests, tokens, concurrency } = self.0.limits;
        if concurrency == Some(0) {
            return Err("a rate limit's concurrency must be at least 1".into());
        }
        requests.iter().chain(&tokens).try_for_each(Quota::check)
    }

    /// Waits until a request of about this many tokens may be sent.
    pub(crate) async fn admit(&self, tokens: u64) -> Pass<'_> {
        let place = match &self.0.places {
            Some(places) => places.acquire().await.ok(),
            None => None,
        };
        let _first_in_line = self.0.line.lock().await;
        loop {
            let admitted = self.pace().admit(tokens, Instant::now());
            match admitted {
                Ok(ticket) => return Pass { limit: self, ticket, _place: place },
                Err(not_before) => {
                    let _ = timeout_at(not_before, self.0.corrected.notified()).await;
                }
            }
        }
    }

    /// How many requests have had a response.
    pub(crate) fn served(&self) -> u64 {
        self.pace().served
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.0.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pass<'_> {
    /// Notes a response, with its real count of tokens if it had one.
    pub(crate) fn served(self, tokens: Option<u64>) {
        self.limit.pace().serve(self.ticket, tokens);
        self.limit.0.corrected.notify_one();
    }

    /// Notes a 429 after which all should wait. After `patience` with nothing else, they stop waiting.
    pub(crate) fn refused(self, wait: Duration, patience: Duration) {
        self.limit.pace().refuse(self.ticket, wait, patience, Instant::now());
    }
}
