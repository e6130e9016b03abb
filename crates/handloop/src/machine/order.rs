//! The limits under which one call runs.

use std::time::Duration;

use super::{
    budget::{Budget, Spend},
    open_calls::OpenCalls,
    rules::Rules,
    state::Machine,
};
use crate::{
    message::ToolCall,
    model::ModelInfo,
    record::{Record, Share},
    tool::Effect,
};

/// A call that is to run, with all that the machine has decided about it.
#[derive(Debug)]
pub(crate) struct Order {
    pub(crate) call: ToolCall,
    pub(crate) effect: Effect,
    pub(crate) timeout: Option<Duration>,
    /// The run's working time by which it must end.
    due_us: Option<u64>,
    /// How much of its output reaches the model.
    pub(crate) output_bytes: usize,
    pub(crate) allowance: Allowance,
    /// What its sub-agent had recorded before a crash or a pause.
    pub(crate) earlier_records: Vec<Record>,
}

/// What a sub-agent that serves a call may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    pub(super) budget: Budget,
    /// How many levels of sub-agents there can be, that one included.
    pub(super) levels: u8,
}

impl Order {
    /// The order for a call that the host makes outside any step, where no budget applies.
    pub(crate) fn for_host(call: ToolCall, rules: &Rules, model: &ModelInfo) -> Self {
        Self::new(call, rules, rules.output.share(model.context_window(), 1))
    }

    /// Holds the timeout to what is left when the call begins, which is once that is stored.
    pub(crate) fn begin(&mut self, at_us: u64) {
        if let Some(spare_us) = self.due_us.and_then(|due| due.checked_sub(at_us)) {
            let spare = Duration::from_micros(spare_us);
            self.timeout = Some(self.timeout.unwrap_or(spare).min(spare));
        }
    }

    fn new(call: ToolCall, rules: &Rules, share: Share) -> Self {
        let tool = rules.tools.get(call.name());
        let options = tool.map(|tool| tool.options().clone()).unwrap_or_default();
        Self {
            call,
            effect: options.effect(),
            timeout: options.timeout.unwrap_or(rules.tool_timeout),
            due_us: None,
            output_bytes: share.bytes(options.output_budget),
            allowance: Allowance { budget: Budget::new(), levels: rules.max_depth },
            earlier_records: Vec::new(),
        }
    }
}

impl Machine {
    /// The orders for the first `count` open calls, which run together.
    pub(super) fn orders(&self, calls: &OpenCalls, count: usize, rules: &Rules) -> Vec<Order> {
        let next_request = self.next_request(rules);
        // Every call of the reply was promised its place in the budget when the reply was read.
        let promised = Spend { calls: self.spent.calls + calls.unstarted(), ..self.spent };
        let budget = rules.budget.share(promised, next_request, count);
        // Under a time budget, a slow tool must leave time for the answer.
        let answer_us = next_request.time_us.saturating_mul(2);
        let due_us = rules.budget.time_left_us(0).and_then(|all| all.checked_sub(answer_us));

        let mut orders = Vec::with_capacity(count);
        for slot in calls.open().take(count) {
            let mut order = Order::new(slot.call.clone(), rules, calls.output_share);
            order.allowance.budget = budget;
            order.due_us = due_us;
            if let Some(sub_agent) = self.sub_agents.get(slot.call.id()) {
                order.earlier_records = sub_agent.records.clone();
            }
            orders.push(order);
        }
        orders
    }

    /// Holds a sub-agent's rules to what its parent allows. `None` if it may not run at all.
    pub(crate) fn rules_within(&self, own: &Rules, allowance: Allowance) -> Option<Rules> {
        let levels_below = allowance.levels.checked_sub(1)?;
        Some(Rules {
            max_depth: own.max_depth.min(levels_below),
            budget: own.budget.within(allowance.budget, self.spent),
            ..own.clone()
        })
    }
}
