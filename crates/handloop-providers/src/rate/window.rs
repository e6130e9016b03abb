//! Keeps a sum under a limit, over any stretch of time of one length.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

const LONGEST_PERIOD: Duration = Duration::from_secs(366 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug)]
pub(super) struct Quota {
    pub(super) most: u64,
    pub(super) period: Duration,
}

impl Quota {
    pub(super) fn check(&self) -> Result<(), String> {
        if self.most == 0 || self.period.is_zero() || self.period > LONGEST_PERIOD {
            return Err(
                "a rate limit needs a count of at least 1, and a period from above 0 to a year"
                    .into(),
            );
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Window {
    quota: Quota,
    /// What each request of the last period took, oldest first.
    entries: VecDeque<Entry>,
    total: u128,
}

#[derive(Debug)]
struct Entry {
    request: u64,
    expires: Instant,
    amount: u64,
}

impl Window {
    pub(super) fn new(quota: Quota) -> Self {
        Self { quota, entries: VecDeque::new(), total: 0 }
    }

    /// The time to ask again, if there is no room for `amount` now.
    pub(super) fn full_until(&mut self, amount: u64, now: Instant) -> Option<Instant> {
        while let Some(expired) = self.entries.pop_front_if(|entry| entry.expires <= now) {
            self.total -= u128::from(expired.amount);
        }
        if self.total + u128::from(amount) <= self.quota.most.into() {
            return None;
        }
        Some(self.entries.front()?.expires)
    }

    pub(super) fn add(&mut self, request: u64, amount: u64, now: Instant) {
        self.entries.push_back(Entry { request, expires: now + self.quota.period, amount });
        self.total += u128::from(amount);
    }

    /// Replaces what a request took, unless that has expired.
    pub(super) fn correct(&mut self, request: u64, amount: u64) {
        let Ok(at) = self.entries.binary_search_by_key(&request, |entry| entry.request) else {
            return;
        };
        let entry = &mut self.entries[at];
        self.total = self.total - u128::from(entry.amount) + u128::from(amount);
        entry.amount = amount;
    }
}
