//! When a turn has reached a limit, and when it is about to.

use super::{budget::Spend, repeats::Repetition, rules::Rules, state::Machine};
use crate::{
    outcome::Stop,
    record::{Notice, NoticeKind},
    wording,
};

/// The model is warned of a repetition this many times before it counts as stuck.
const WARNINGS: u32 = 2;

/// What the limits mean for the next request.
pub(super) enum Outlook {
    Clear,
    /// The model must be told this first.
    Tell(Notice),
    /// There is no point in asking.
    Stop(Stop),
}

impl Machine {
    /// The limit that allows no further request.
    pub(super) fn exhausted(&self, rules: &Rules) -> Option<Stop> {
        let turn = &self.turn;
        if let Some(last_step) = turn.last_step
            && turn.steps > last_step.steps_before
        {
            Some(last_step.reason)
        } else if turn.steps >= rules.max_steps {
            Some(Stop::StepCap)
        } else if turn.empty_in_a_row > rules.empty_retries {
            Some(Stop::EmptyReplies)
        } else if rules.answer.is_some() && turn.invalid_answers > rules.answer_retries {
            Some(Stop::InvalidAnswer)
        } else {
            rules.budget.forbids(self.spent, self.next_request(rules))
        }
    }

    pub(super) fn outlook(&self, rules: &Rules, at_us: u64) -> Outlook {
        // Without tools, every reply is the last.
        if self.turn.last_step.is_some() || rules.tools.is_empty() {
            return Outlook::Clear;
        }
        if let Some(reason) = self.reason_for_last_step(rules, at_us) {
            if rules.last_step_answers {
                let schema = rules.answer.as_ref().map(|answer| answer.schema.as_str());
                let text = wording::last_step(reason, &self.turn.request_text(), schema);
                return Outlook::Tell(Notice { kind: NoticeKind::LastStep(reason), text });
            }
            // The other limits leave room for one more step like any other.
            if matches!(reason, Stop::Stuck | Stop::CallBudget) {
                return Outlook::Stop(reason);
            }
        }
        if let Some(Repetition { tool, count }) = &self.turn.repetition
            && rules.max_repeats.is_some_and(|most| count + WARNINGS >= most)
        {
            let text = wording::repetition(tool, *count);
            return Outlook::Tell(Notice { kind: NoticeKind::Repetition, text });
        }
        Outlook::Clear
    }

    /// The limit that allows no request after the next.
    fn reason_for_last_step(&self, rules: &Rules, at_us: u64) -> Option<Stop> {
        let repeats = self.turn.repetition.as_ref().map_or(0, |repetition| repetition.count);
        let futile_steps = repeats.max(self.turn.broken_in_a_row);
        if rules.max_repeats.is_some_and(|most| futile_steps >= most) {
            return Some(Stop::Stuck);
        }
        let spent = Spend { time_us: at_us, ..self.spent };
        if let Some(stop) = rules.budget.makes_last(spent, self.next_request(rules)) {
            return Some(stop);
        }
        if self.turn.steps + 1 == rules.max_steps {
            return Some(Stop::StepCap);
        }
        None
    }

    /// What the next request will cost, going by those before it.
    pub(super) fn next_request(&self, rules: &Rules) -> Spend {
        // A measured size already includes the instructions and tools.
        let preamble = if self.size.measured.is_some() { 0 } else { rules.preamble_tokens };
        let tokens = self.context_tokens().saturating_add(preamble);
        let mut cost = 0.0;
        if let Some(last) = &self.last_reply {
            let last_cost = last.usage.cost().unwrap_or(0.0);
            cost = last_cost * tokens as f64 / last.context_tokens.max(1) as f64;
        }
        Spend { tokens, cost, time_us: self.slowest_reply_us, calls: 0 }
    }

    /// A budget of money cannot be kept if a response has no price.
    pub(super) fn has_unpriced_reply(&self, rules: &Rules) -> bool {
        let is_unpriced = self.last_reply.as_ref().is_some_and(|last| last.usage.cost().is_none());
        is_unpriced && rules.budget.cost.is_some()
    }
}
