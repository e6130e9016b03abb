//! When the next request may be sent, going by the host's numbers and the server's refusals.

use std::time::Duration;

use tokio::time::Instant;

use super::window::{Quota, Window};

/// The gap between requests after a first refusal. Each further one doubles it.
const FIRST_GAP: Duration = Duration::from_millis(2);
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// Without a refusal the gap halves in this time, so the pace finds its way back up.
const HALF_LIFE: Duration = Duration::from_secs(10);
/// Timers are no finer than this.
const LEAST_GAP: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Default)]
pub(super) struct Pace {
    requests: Option<Window>,
    tokens: Option<Window>,
    sent: u64,
    pub(super) served: u64,
    not_before: Option<Instant>,
    slowdown: Option<Slowdown>,
    /// When the refusals began, if nothing has been served since.
    refused_since: Option<Instant>,
}

/// A request's number among all that were sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket(u64);

#[derive(Clone, Copy, Debug)]
struct Slowdown {
    gap: Duration,
    since: Instant,
    /// How many requests had been sent by then. Their refusals are old news.
    sent: u64,
}

impl Pace {
    pub(super) fn new(requests: Option<Quota>, tokens: Option<Quota>) -> Self {
        Self {
            requests: requests.map(Window::new),
            tokens: tokens.map(Window::new),
            ..Self::default()
        }
    }

    /// Counts a request as sent, or gives the time to ask again.
    pub(super) fn admit(&mut self, tokens: u64, now: Instant) -> Result<Ticket, Instant> {
        let waits = [
            self.not_before.filter(|time| *time > now),
            self.requests.as_mut().and_then(|window| window.full_until(1, now)),
            self.tokens.as_mut().and_then(|window| window.full_until(tokens, now)),
        ];
        if let Some(time) = waits.into_iter().flatten().max() {
            return Err(time);
        }
        self.sent += 1;
        if let Some(window) = &mut self.requests {
            window.add(self.sent, 1, now);
        }
        if let Some(window) = &mut self.tokens {
            window.add(self.sent, tokens, now);
        }
        self.not_before = self.gap(now).map(|gap| now + gap);
        Ok(Ticket(self.sent))
    }

    pub(super) fn serve(&mut self, ticket: Ticket, tokens: Option<u64>) {
        self.served += 1;
        self.refused_since = None;
        if let Some((window, tokens)) = self.tokens.as_mut().zip(tokens) {
            window.correct(ticket.0, tokens);
        }
    }

    pub(super) fn refuse(
        &mut self,
        ticket: Ticket,
        wait: Duration,
        patience: Duration,
        now: Instant,
    ) {
        if let Some(window) = &mut self.tokens {
            window.correct(ticket.0, 0);
        }
        // A server that refuses everything must not keep a long line waiting for hours to hear so.
        if now - *self.refused_since.get_or_insert(now) > patience {
            self.slowdown = None;
            return;
        }
        self.not_before = self.not_before.max(Some(now + wait.min(LONGEST_PAUSE)));
        if self.slowdown.is_none_or(|slowdown| ticket.0 > slowdown.sent) {
            let gap = self.gap(now).map_or(FIRST_GAP, |gap| LONGEST_GAP.min(gap * 2));
            self.slowdown = Some(Slowdown { gap, since: now, sent: self.sent });
        }
    }

    fn gap(&self, now: Instant) -> Option<Duration> {
        let Slowdown { gap, since, .. } = self.slowdown?;
        let halvings = (now - since).div_duration_f64(HALF_LIFE);
        Some(gap.mul_f64(0.5_f64.powf(halvings))).filter(|gap| *gap >= LEAST_GAP)
    }
}
