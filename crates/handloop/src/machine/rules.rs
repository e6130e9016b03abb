use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    budget::{Budget, Spend},
    output::OutputBudget,
    setup::Setup,
};
use crate::{
    parse::{AnswerType, Runaways},
    tool::Toolbox,
};

/// The part of a loop's configuration that decides what a run does next. The builder's methods
/// of the same names say what each field means.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    /// Every tool that can run, on offer or not.
    pub(crate) tools: Toolbox,
    /// The tools that a step offers, unless a hook chooses others.
    pub(crate) offered: Toolbox,
    /// The tools that a search can find, whether or not one has.
    pub(crate) deferred: Toolbox,
    /// The names of those that are not on offer yet.
    pub(super) unfound: Arc<BTreeSet<String>>,
    pub(crate) answer: Option<AnswerType>,
    pub(crate) budget: Budget,
    pub(crate) turn_budget: Budget,
    pub(crate) output: OutputBudget,
    pub(crate) max_steps: u32,
    pub(crate) max_calls_per_step: usize,
    pub(crate) max_argument_bytes: usize,
    pub(crate) tool_timeout: Option<Duration>,
    pub(crate) max_depth: u8,
    pub(crate) empty_retries: u32,
    pub(crate) answer_retries: u32,
    pub(crate) max_repeats: Option<u32>,
    pub(crate) last_step_answers: bool,
    pub(crate) repair: bool,
    pub(crate) rescue: bool,
    pub(crate) drop_duplicates: bool,
    pub(crate) runaways: Option<Runaways>,
    pub(crate) choose_first: bool,
    pub(crate) check_values: bool,
    pub(crate) wait_for_results: bool,
    pub(crate) skip_repeats: bool,
    pub(crate) checks_prompts: bool,
    pub(crate) checks_answers: bool,
    /// Whether there is a hook that could choose a step's tools.
    pub(crate) prepares_steps: bool,
    /// Whether there is a hook that could change a result.
    pub(crate) sees_results: bool,
    /// How many first looks a turn begins with.
    pub(crate) first_looks: usize,
    /// The estimated size of the instructions.
    pub(crate) instruction_tokens: u64,
    /// In a sub-agent, the working time after which its parent has no time left for a write.
    pub(crate) last_write_us: Option<u64>,
}

impl Rules {
    /// Works out which of its tools are on offer to a run with this setup, and which can be found.
    pub(crate) fn choose_offers(&mut self, hidden: &BTreeSet<String>, setup: &Setup) {
        self.offered = self.tools.filtered(|tool| match setup.offers.get(tool.name()) {
            Some(is_offered) => *is_offered,
            None => !tool.is_deferred && !hidden.contains(tool.name()),
        });
        self.deferred = self.tools.filtered(|tool| {
            let is_withdrawn = setup.offers.get(tool.name()) == Some(&false);
            tool.is_deferred && !is_withdrawn && !hidden.contains(tool.name())
        });
        let unfound = self.deferred.names().filter(|name| !setup.offers.contains_key(*name));
        self.unfound = Arc::new(unfound.map(String::from).collect());
    }

    /// The tools whose calls are looked for in a reply's text, unless that is turned off.
    pub(crate) fn rescuable_tools(&self) -> Option<&Toolbox> {
        self.rescue.then_some(&self.tools)
    }

    /// Holds an agent to the limits of the one that handed it the conversation.
    pub(crate) fn inherit(&mut self, superior: &Self) {
        self.budget = self.budget.within(superior.budget, Spend::default());
        self.turn_budget = self.turn_budget.within(superior.turn_budget, Spend::default());
        self.max_steps = self.max_steps.min(superior.max_steps);
        self.max_depth = self.max_depth.min(superior.max_depth);
        self.last_write_us = superior.last_write_us;
        self.checks_prompts |= superior.checks_prompts;
        self.checks_answers |= superior.checks_answers;
        // Whoever runs the loop reads the answer as its type.
        if superior.answer.is_some() {
            self.answer.clone_from(&superior.answer);
        }
    }

    /// Says which limit makes no sense, if one does not.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.max_steps == 0 {
            return Err("`max_steps` must be at least 1");
        }
        if self.max_calls_per_step == 0 {
            return Err("`max_calls_per_step` must be at least 1");
        }
        if self.max_repeats.is_some_and(|most| most < 2) {
            return Err("`max_repeats` must be at least 2");
        }
        if [self.budget, self.turn_budget].iter().any(|budget| budget.cost.is_some_and(f64::is_nan))
        {
            return Err("the cost budget is not a number");
        }
        Ok(())
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            tools: Toolbox::default(),
            offered: Toolbox::default(),
            deferred: Toolbox::default(),
            unfound: Arc::default(),
            answer: None,
            budget: Budget::default(),
            turn_budget: Budget::default(),
            output: OutputBudget::default(),
            max_steps: 20,
            max_calls_per_step: 64,
            max_argument_bytes: 8 << 20,
            tool_timeout: Some(Duration::from_secs(120)),
            max_depth: 3,
            empty_retries: 2,
            answer_retries: 2,
            max_repeats: Some(5),
            last_step_answers: true,
            repair: true,
            rescue: true,
            drop_duplicates: true,
            runaways: Some(Runaways::OfCalls),
            choose_first: true,
            check_values: true,
            wait_for_results: true,
            skip_repeats: true,
            checks_prompts: false,
            checks_answers: false,
            prepares_steps: false,
            sees_results: false,
            first_looks: 0,
            instruction_tokens: 0,
            last_write_us: None,
        }
    }
}
