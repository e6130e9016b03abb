use std::time::Duration;

use crate::Stop;

/// The most that one run may spend, over all its turns. The default has no limits.
///
/// When there is room for only one more request, the loop makes that the last step and asks for
/// the answer. When there is room for none, it stops. Tokens and money are known only afterwards,
/// so the loop goes by estimates and can overshoot by part of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub(crate) tokens: Option<u64>,
    pub(crate) calls: Option<u64>,
    pub(crate) time_us: Option<u64>,
    pub(crate) cost: Option<f64>,
}

/// An amount of each thing that a [`Budget`] limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spend {
    pub(crate) tokens: u64,
    pub(crate) calls: u64,
    pub(crate) time_us: u64,
    pub(crate) cost: f64,
}

impl Budget {
    /// No limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits input plus output tokens, summed over all requests.
    #[must_use]
    pub fn with_tokens(mut self, tokens: u64) -> Self {
        self.tokens = Some(tokens);
        self
    }

    /// Limits the calls that run. This one is exact.
    #[must_use]
    pub fn with_calls(mut self, calls: u64) -> Self {
        self.calls = Some(calls);
        self
    }

    /// Limits the time that the loop works on the run; pauses do not count. Whatever is under way
    /// when it runs out is cut short.
    #[must_use]
    pub fn with_time(mut self, time: Duration) -> Self {
        self.time_us = Some(micros(time));
        self
    }

    /// Limits money, in the currency of the model's [prices](crate::AnyModel::with_prices). A
    /// response without a cost is then an error, so that nothing is taken to be free.
    #[must_use]
    pub fn with_cost(mut self, cost: f64) -> Self {
        self.cost = Some(cost);
        self
    }

    /// What each of `calls` calls may spend, with enough kept back for the answer after them.
    pub(crate) fn allowance(&self, spent: Spend, next: Spend, calls: usize) -> Self {
        let reserved = spent.tokens.saturating_add(next.tokens.saturating_mul(2));
        Self {
            tokens: self.tokens.map(|limit| limit.saturating_sub(reserved) / calls as u64),
            calls: self.calls.map(|limit| limit.saturating_sub(spent.calls) / calls as u64),
            cost: self.cost.map(|limit| (limit - spent.cost - 2.0 * next.cost) / calls as f64),
            time_us: None,
        }
    }

    /// This budget, or what has been spent plus `allowance` where that is less.
    pub(crate) fn within(self, allowance: Self, spent: Spend) -> Self {
        let least = |own: Option<u64>, more: Option<u64>, spent: u64| {
            own.into_iter().chain(more.map(|it| it.saturating_add(spent))).min()
        };
        Self {
            tokens: least(self.tokens, allowance.tokens, spent.tokens),
            calls: least(self.calls, allowance.calls, spent.calls),
            cost: self
                .cost
                .into_iter()
                .chain(allowance.cost.map(|it| it + spent.cost))
                .reduce(f64::min),
            time_us: self.time_us,
        }
    }

    /// The limit that leaves no room for a request costing `next`. Time is left out, since a
    /// request that takes too long can be cut short.
    pub(crate) fn forbids(&self, spent: Spend, next: Spend) -> Option<Stop> {
        if self.tokens.is_some_and(|limit| spent.tokens.saturating_add(next.tokens) >= limit) {
            Some(Stop::TokenBudget)
        } else if self.cost.is_some_and(|limit| spent.cost + next.cost >= limit) {
            Some(Stop::CostBudget)
        } else {
            None
        }
    }

    /// The limit that leaves no room for tools and another request after this one.
    pub(crate) fn makes_last(&self, spent: Spend, next: Spend) -> Option<Stop> {
        // Two requests, and the second is larger by a reply and its results.
        let two = Spend {
            tokens: next.tokens.saturating_mul(5) / 2,
            time_us: next.time_us.saturating_mul(5) / 2,
            cost: next.cost * 2.5,
            calls: 0,
        };
        if self.calls.is_some_and(|limit| spent.calls >= limit) {
            Some(Stop::CallBudget)
        } else if self.time_us.is_some_and(|it| spent.time_us.saturating_add(two.time_us) >= it) {
            Some(Stop::TimeBudget)
        } else {
            self.forbids(spent, two)
        }
    }
}

pub(crate) fn micros(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}
