//! A loop's limits, and the rules that can be turned off.

use std::{sync::Arc, time::Duration};

use super::LoopBuilder;
use crate::{compactor::Compactor, machine::Budget, parse::Runaways};

impl LoopBuilder {
    /// Sets the most model responses in one user turn, empty and invalid ones included. The last
    /// of them [asks for the answer](Self::last_step_answers). The default is 20.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.config.rules.max_steps = steps;
        self
    }

    /// Limits a run's tokens, calls, time or money. By default there is no limit.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.config.rules.budget = budget;
        self
    }

    /// Limits each user turn in the same way, beside the run's [budget](Self::budget).
    pub fn turn_budget(mut self, budget: Budget) -> Self {
        self.config.rules.turn_budget = budget;
        self
    }

    /// Sets the most calls that one reply can run; the rest are told so. The default is 64.
    pub fn max_calls_per_step(mut self, calls: usize) -> Self {
        self.config.rules.max_calls_per_step = calls;
        self
    }

    /// Sets the size of the largest arguments that a call can have. The default is 8 MiB.
    pub fn max_argument_bytes(mut self, bytes: usize) -> Self {
        self.config.rules.max_argument_bytes = bytes;
        self
    }

    /// Sets the timeout of tools that have none of their own. The default is 120 s.
    pub fn tool_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.config.rules.tool_timeout = timeout.into();
        self
    }

    /// Sets the bytes of one result that reach the model. The default is 32 KiB, or half a byte
    /// for each token of the context window if that is less.
    pub fn output_budget(mut self, bytes: usize) -> Self {
        self.config.rules.output.result = Some(bytes);
        self
    }

    /// Sets the bytes that the results of one step share evenly. The default is 128 KiB, or a byte
    /// for each token of the context window if that is less.
    pub fn step_output_budget(mut self, bytes: usize) -> Self {
        self.config.rules.output.step = Some(bytes);
        self
    }

    /// Whether the last step that a limit allows forbids calls and asks for the answer. On by
    /// default. When off, it is a step like any other.
    pub fn last_step_answers(mut self, on: bool) -> Self {
        self.config.rules.last_step_answers = on;
        self
    }

    /// Whether to mend a call's name and arguments where they have exactly one reading. On by
    /// default. See [`Origin::Repaired`](crate::Origin::Repaired).
    pub fn repair(mut self, on: bool) -> Self {
        self.config.rules.repair = on;
        self
    }

    /// Whether to run calls that the model wrote as text, and keep their markup and any leading
    /// `<think>` block out of the answer. On by default. See
    /// [`Origin::Rescued`](crate::Origin::Rescued).
    pub fn rescue(mut self, on: bool) -> Self {
        self.config.rules.rescue = on;
        self
    }

    /// Whether to stop a reply while it is written, once it repeats itself or goes on after a call as
    /// if it had the result. By default only repeated calls are stopped, since other repetition can
    /// be what was asked for.
    pub fn stop_runaways(mut self, on: bool) -> Self {
        self.config.rules.runaways = on.then_some(Runaways::All);
        self
    }

    /// Whether a model that talks where it should act is *guided*: asked before each step which tool the
    /// request needs, if any, and held to its choice. A model is guided if it
    /// [is small](crate::ModelInfo::is_small), or once it has named a tool and called it only when
    /// told to. On by default. See [`Event::Chose`](crate::Event::Chose).
    pub fn choose_first(mut self, on: bool) -> Self {
        self.config.rules.choose_first = on;
        self
    }

    /// Whether a write is sent back, once, if it has a placeholder or an id that the model was never
    /// shown. A [guided](Self::choose_first) model's amounts and names are checked too. On by default.
    /// See [`Doubt::Guess`](crate::Doubt::Guess).
    pub fn check_values(mut self, on: bool) -> Self {
        self.config.rules.check_values = on;
        self
    }

    /// Whether a call is sent back that depends on an earlier one of its reply: it guesses at that
    /// one's result, or is a write that counts on its success. On by default. See
    /// [`Doubt::Early`](crate::Doubt::Early).
    pub fn wait_for_results(mut self, on: bool) -> Self {
        self.config.rules.wait_for_results = on;
        self
    }

    /// Whether a [guided](Self::choose_first) model's call is sent back, once, if the turn has made it
    /// already. On by default. See [`Doubt::Repeat`](crate::Doubt::Repeat).
    pub fn skip_repeats(mut self, on: bool) -> Self {
        self.config.rules.skip_repeats = on;
        self
    }

    /// Whether a call that repeats the id, name and arguments of another in its reply is dropped.
    /// On by default. See [`Reply::duplicates`](crate::Reply::duplicates).
    pub fn drop_duplicates(mut self, on: bool) -> Self {
        self.config.rules.drop_duplicates = on;
        self
    }

    /// Sets how often one call may give one result, with nothing new in between, before the turn
    /// is [stuck](crate::Stop::Stuck). The model is warned the two times before. The default is 5,
    /// and `None` turns this off.
    pub fn max_repeats(mut self, times: impl Into<Option<u32>>) -> Self {
        self.config.rules.max_repeats = times.into();
        self
    }

    /// Sets how many empty replies in a row are asked for again. The default is 2.
    pub fn empty_retries(mut self, retries: u32) -> Self {
        self.config.rules.empty_retries = retries;
        self
    }

    /// Sets how many invalid [typed answers](Self::answer_type) in a turn are sent back, and how
    /// many that fail a [check](Self::check). The default is 2 of each.
    pub fn answer_retries(mut self, retries: u32) -> Self {
        self.config.rules.answer_retries = retries;
        self
    }

    /// Sets how a history that nears the context window is made smaller. The default is [`Summarize`](crate::Summarize).
    pub fn compactor(mut self, compactor: impl Compactor) -> Self {
        self.config.compactor = Some(Arc::new(compactor));
        self
    }

    /// Never compacts. A history that does not fit is then the model's error.
    pub fn without_compaction(mut self) -> Self {
        self.config.compactor = None;
        self
    }

    /// Sets how many levels of [sub-agents](crate::Loop::into_tool) there can be under this loop, up
    /// to 16. The default is 3.
    pub fn max_depth(mut self, levels: u8) -> Self {
        // Each level nests its records deeper, and they must still be readable.
        self.config.rules.max_depth = levels.min(16);
        self
    }
}
