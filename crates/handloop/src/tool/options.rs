use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What running a tool does to the world, which decides how the loop schedules and repeats it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// It changes nothing. Neighbouring reads in a step run concurrently.
    Read,
    /// Running it twice with one [key](crate::CallContext::idempotency_key) is the same as once. It
    /// runs alone, and again after a crash.
    Idempotent,
    /// It changes things. It runs alone, and never again unless the host says so.
    #[default]
    Write,
}

/// How the loop should run a tool. The default is a write, under the loop's own limits.
///
/// ```
/// use std::time::Duration;
///
/// use handloop::{Effect, ToolOptions, tool_fn};
///
/// let options = ToolOptions::new(Effect::Read).with_timeout(Duration::from_secs(5));
/// let ping = tool_fn("ping", "Returns pong.", async |()| Ok("pong".into())).with_options(options);
/// assert_eq!(ping.options().effect(), Effect::Read);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOptions {
    effect: Effect,
    /// The outer `None` leaves it to the loop.
    pub(crate) timeout: Option<Option<Duration>>,
    pub(crate) output_budget: Option<usize>,
    pub(crate) is_repeatable: bool,
}

impl ToolOptions {
    /// Options for a tool with this effect.
    pub fn new(effect: Effect) -> Self {
        Self::default().with_effect(effect)
    }

    /// Replaces the effect.
    #[must_use]
    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.effect = effect;
        self
    }

    /// Replaces the loop's tool timeout. `None` lets the tool take as long as it likes.
    #[must_use]
    pub fn with_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.timeout = Some(timeout.into());
        self
    }

    /// Replaces the loop's budget for one result, in bytes. The step's budget still holds.
    #[must_use]
    pub fn with_output_budget(mut self, bytes: usize) -> Self {
        self.output_budget = Some(bytes);
        self
    }

    /// Says that it is normal to get the same result from the same call, as in polling. That then
    /// never counts as [being stuck](crate::LoopBuilder::max_repeats). The other limits still hold.
    #[must_use]
    pub fn repeatable(mut self) -> Self {
        self.is_repeatable = true;
        self
    }

    /// The tool's effect.
    pub fn effect(&self) -> Effect {
        self.effect
    }
}
