//! When a turn has reached a limit, and when it is about to.

use super::{
    budget::{Budget, Spend},
    place::Place,
    repeats::Repetition,
    rules::Rules,
    state::Machine,
    task::Now,
};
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
    /// What the run may have spent by the end of this turn.
    pub(crate) fn budget(&self, rules: &Rules) -> Budget {
        // What the last turn spent must not keep the next from beginning.
        if self.outcome().is_some() {
            return rules.budget;
        }
        rules.budget.within(rules.turn_budget, self.turn.spent_before)
    }

    /// The limit that allows no further request.
    pub(super) fn exhausted(&self, rules: &Rules) -> Option<Stop> {
        if let Some(stop) = self.out_of_tries(rules) {
            return Some(stop);
        }
        self.budget(rules).forbids(self.spent, self.next_request(rules))
    }

    /// The limit that allows no further request, however small.
    fn out_of_tries(&self, rules: &Rules) -> Option<Stop> {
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
            None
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
                let text = wording::last_step(reason, &self.transcript.prompt_text(), schema);
                return Outlook::Tell(Notice { kind: NoticeKind::LastStep(reason), text });
            }
            // These limits are only near, and leave room for one more step like any other.
            let is_near = matches!(
                reason,
                Stop::StepCap | Stop::TokenBudget | Stop::CostBudget | Stop::TimeBudget
            );
            if !is_near {
                return Outlook::Stop(reason);
            }
        }
        if let Some(Repetition { tool, count }) = self.repetition(rules)
            && rules.max_repeats.is_some_and(|most| count + WARNINGS >= most)
        {
            let text = wording::repetition(tool, *count);
            return Outlook::Tell(Notice { kind: NoticeKind::Repetition, text });
        }
        Outlook::Clear
    }

    /// The limit that allows no request after the next.
    fn reason_for_last_step(&self, rules: &Rules, at_us: u64) -> Option<Stop> {
        let repeats = self.repetition(rules).map_or(0, |repetition| repetition.count);
        let futile_steps = repeats.max(self.turn.broken_in_a_row);
        if rules.max_repeats.is_some_and(|most| futile_steps >= most) {
            return Some(Stop::Stuck);
        }
        let spent = Spend { time_us: at_us, ..self.spent };
        if let Some(stop) = self.budget(rules).makes_last(spent, self.next_request(rules)) {
            return Some(stop);
        }
        if self.turn.steps + 1 == rules.max_steps {
            return Some(Stop::StepCap);
        }
        None
    }

    /// The last step's most repeated call, among those that are not meant to be repeated.
    fn repetition(&self, rules: &Rules) -> Option<&Repetition> {
        let is_futile = |repetition: &&Repetition| {
            !rules.tools.get(&repetition.tool).is_some_and(|tool| tool.options().is_repeatable)
        };
        // They are in the order of their hashes, so the name settles a tie.
        let futile = self.turn.repetitions.iter().filter(is_futile);
        futile.max_by_key(|repetition| (repetition.count, &repetition.tool))
    }

    /// Whether a limit is near only because of tools that a hook may not offer after all.
    pub(super) fn hangs_on_tools(&self, rules: &Rules, now: Now<'_>) -> bool {
        if !rules.has(Place::PrepareStep)
            || self.attempt.tool_tokens.is_some()
            || self.out_of_tries(rules).is_some()
        {
            return false;
        }
        let (budget, spent) = (self.budget(rules), Spend { time_us: now.at_us, ..self.spent });
        let limits = |next: Spend| {
            let is_full = self.fills_window(next.tokens, now.model);
            (budget.forbids(spent, next), budget.makes_last(spent, next), is_full)
        };
        limits(self.next_request(rules)) != limits(self.request_offering(0, rules))
    }

    /// The estimated size of the next request's instructions and tools.
    pub(super) fn preamble_tokens(&self, rules: &Rules) -> u64 {
        rules.instruction_tokens.saturating_add(self.tool_tokens(rules))
    }

    /// Until the hooks have chosen, they are taken to choose as they did last time.
    fn tool_tokens(&self, rules: &Rules) -> u64 {
        if let Some(chosen) = self.attempt.tool_tokens {
            return chosen;
        }
        match self.last_reply.as_ref().and_then(|reply| reply.tool_tokens) {
            Some(last) if rules.has(Place::PrepareStep) => last,
            _ => rules.offered.estimated_tokens(),
        }
    }

    /// What the next request will cost, going by those before it.
    pub(super) fn next_request(&self, rules: &Rules) -> Spend {
        self.request_offering(self.tool_tokens(rules), rules)
    }

    fn request_offering(&self, tool_tokens: u64, rules: &Rules) -> Spend {
        let with_tools = self.context_tokens().saturating_add(tool_tokens);
        let tokens = match self.measured {
            // A measured size already includes the instructions, and the tools of its time.
            Some(measured) => {
                with_tools.saturating_sub(measured.tool_tokens.unwrap_or(tool_tokens))
            }
            None => with_tools.saturating_add(rules.instruction_tokens),
        };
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
        is_unpriced && self.budget(rules).cost.is_some()
    }
}
