//! Where the host's own code joins a loop.

use std::sync::Arc;

use super::LoopBuilder;
use crate::{
    hooks::{
        AfterTool, AfterToolFn, BeforeTool, BeforeToolFn, Check, Hooks, PrepareStepFn, PromptCheck,
        Step,
    },
    machine::Permission,
    message::ToolCall,
    run::Run,
    tool::Effect,
};

impl LoopBuilder {
    /// Adds hooks that can await.
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.config.hooks.push(Arc::new(hooks));
        self.config.rules.prepares_steps = true;
        self.config.rules.sees_results = true;
        self
    }

    /// Adds a closure as [`Hooks::prepare_step`].
    pub fn prepare_step(self, hook: impl Fn(&mut Step<'_>) + Send + Sync + 'static) -> Self {
        self.hooks(PrepareStepFn(hook))
    }

    /// Adds a closure as [`Hooks::before_tool`].
    pub fn before_tool(
        mut self,
        hook: impl Fn(&mut BeforeTool<'_>) -> Permission + Send + Sync + 'static,
    ) -> Self {
        self.config.hooks.push(Arc::new(BeforeToolFn(hook)));
        self
    }

    /// Adds a closure as [`Hooks::after_tool`].
    pub fn after_tool(mut self, hook: impl Fn(&mut AfterTool<'_>) + Send + Sync + 'static) -> Self {
        self.config.hooks.push(Arc::new(AfterToolFn(hook)));
        self.config.rules.sees_results = true;
        self
    }

    /// Adds a [`PromptCheck`] that every message of a user's must pass. They are asked in the order
    /// in which they were added.
    pub fn check_prompt(mut self, check: impl PromptCheck) -> Self {
        self.config.prompt_checks.push(Arc::new(check));
        self.config.rules.checks_prompts = true;
        self
    }

    /// Adds a [`Check`] that every answer must pass. They are asked in the order in which they were
    /// added. An answer goes back with the reason up to [`answer_retries`](Self::answer_retries)
    /// times, and the turn then ends as [`Rejected`](crate::Stop::Rejected).
    pub fn check(mut self, check: impl Check) -> Self {
        self.config.checks.push(Arc::new(check));
        self
    }

    /// Whether to keep the model's words from [watchers](Run::events) until they have passed the
    /// [checks](Self::check). By default they are kept back if [any check asks for that](Check::holds_back),
    /// as every closure does. Turn it off to stream past closures that hide nothing.
    ///
    /// When on, the answer comes as one [`Text`](crate::Event::Text). There are no other deltas, and no
    /// event for a reply or a notice. Calls and their results are still shown, but for a typed answer's.
    pub fn hold_back_answers(mut self, on: bool) -> Self {
        self.config.hold_back_choice = Some(on);
        self
    }

    /// Has calls made before the first step of each turn, so that the model starts from evidence.
    ///
    /// They are validated, approved, budgeted and recorded like the model's own, but cannot end the
    /// run. A look that is added later sees the results of earlier ones in [`Run::turn_calls`].
    ///
    /// ```
    /// use handloop::{Effect, Loop, ToolCall, testing::ScriptedModel, tool_fn};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
    /// let model = ScriptedModel::new().text("Take a coat.");
    /// let weather = tool_fn("weather", "Returns the weather.", async |()| Ok("Sleet".into()));
    /// let agent = Loop::builder(model.clone())
    ///     .tool(weather.with_effect(Effect::Read))
    ///     .first_look(|_run| vec![ToolCall::new("weather", "{}")]);
    /// agent.build()?.prompt("What should I wear?").await?;
    /// assert!(model.requests()[0].messages[1].text().contains("Sleet"));
    /// # Ok(()) }
    /// ```
    pub fn first_look(
        mut self,
        calls: impl Fn(&Run) -> Vec<ToolCall> + Send + Sync + 'static,
    ) -> Self {
        self.config.first_looks.push(Arc::new(calls));
        self.config.rules.first_looks += 1;
        self
    }

    /// Pauses for the host's [decision](Run::held) before any call that is not a read.
    pub fn ask_before_changes(self) -> Self {
        self.before_tool(|call| match call.effect() {
            Effect::Read => Permission::Allow,
            _ => Permission::Ask,
        })
    }

    /// Ends the turn when `condition` holds after a step. It may be asked more than once a step.
    pub fn stop_when(mut self, condition: impl Fn(&Run) -> bool + Send + Sync + 'static) -> Self {
        self.config.stop_conditions.push(Arc::new(condition));
        self
    }
}
