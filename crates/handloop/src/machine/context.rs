//! How full the model's context is.

use super::Machine;
use crate::{ModelInfo, budget::Spend, rules::Rules};

/// A smaller request that overflows says more about its images or the server than about the window.
pub(super) const LEAST_WINDOW: u64 = 1024;

/// The size of the conversation, in tokens.
#[derive(Clone, Debug, Default)]
pub(super) struct Size {
    /// Our own estimate of the history.
    pub(super) estimated: u64,
    /// The latest count of a whole request, and the estimate of the history at that time.
    pub(super) measured: Option<(u64, u64)>,
    /// A model, and a size that it has refused.
    pub(super) too_large: Option<(String, u64)>,
}

impl Machine {
    /// The size of the history, with the last request's instructions and tools.
    pub(crate) fn context_tokens(&self) -> u64 {
        let (measured, estimated_then) = self.size.measured.unwrap_or_default();
        measured.saturating_add(self.size.estimated.saturating_sub(estimated_then))
    }

    /// What the next request will cost, going by those before it.
    pub(crate) fn next_request(&self, rules: &Rules) -> Spend {
        let preamble = if self.size.measured.is_none() { rules.preamble_tokens } else { 0 };
        let tokens = self.context_tokens().saturating_add(preamble);
        let scaled = |last: &crate::Reply| {
            last.usage.cost().unwrap_or(0.0) * tokens as f64 / last.context_tokens.max(1) as f64
        };
        Spend {
            tokens,
            cost: self.last_reply.as_deref().map_or(0.0, scaled),
            time_us: self.slowest_reply_us,
            calls: 0,
        }
    }

    /// The model's window, or less if it has refused less.
    pub(crate) fn window(&self, model: &ModelInfo) -> Option<u64> {
        let refused = self.size.too_large.as_ref().filter(|(name, _)| name == model.name());
        model.context_window().into_iter().chain(refused.map(|(_, tokens)| *tokens)).min()
    }

    /// Whether the next request fills four fifths of the window, and the history is worth shrinking.
    pub(crate) fn is_crowded(&self, rules: &Rules, window: u64) -> bool {
        self.next_request(rules).tokens > window / 5 * 4
            && self.size.estimated > self.compaction_target(rules, window) / 4 * 5
    }

    /// The estimated size of a history with which a request fills half of the window. If the
    /// instructions and tools leave no room for that, a smaller one than this would be no use.
    pub(crate) fn compaction_target(&self, rules: &Rules, window: u64) -> u64 {
        let window = (window as f64 / self.scale(rules)) as u64;
        (window / 2).saturating_sub(rules.preamble_tokens).max(window / 8)
    }

    /// The size of a request whose history we estimate at `history`.
    pub(crate) fn calibrated(&self, rules: &Rules, history: u64) -> u64 {
        ((history + rules.preamble_tokens) as f64 * self.scale(rules)) as u64
    }

    /// The provider's tokens for each of ours.
    fn scale(&self, rules: &Rules) -> f64 {
        self.next_request(rules).tokens.max(1) as f64
            / (self.size.estimated + rules.preamble_tokens).max(1) as f64
    }
}
