use std::{fmt, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    compactor::{Compactor, Summarize},
    driver::{Config, Loop},
    error::Error,
    error_kind::ErrorKind,
    hooks::{AfterTool, AfterToolFn, BeforeTool, BeforeToolFn, Check, Hooks, PrepareStepFn, Step},
    machine::{Budget, Permission, Rules},
    message::{ToolCall, tokens_in},
    model::{AnyModel, Model, ModelInfo, Settings},
    parse::AnswerType,
    run::Run,
    tool::{AnyTool, Effect, ToolDefinition, Toolbox},
    wording,
};

/// Sets up a [`Loop`]. Start with [`Loop::builder`].
///
/// ```
/// use handloop::{Loop, testing::ScriptedModel};
///
/// #[derive(serde::Deserialize, handloop::JsonSchema)]
/// #[schemars(crate = "handloop::schemars")]
/// struct Capital { city: String }
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let model = ScriptedModel::new().text(r#"{"city": "Lima"}"#);
/// let agent = Loop::builder(model).max_steps(5).answer_type::<Capital>().build()?;
///
/// let capital: Capital = agent.prompt("What is the capital of Peru?").await?.answer_as()?;
/// assert_eq!(capital.city, "Lima");
/// # Ok(()) }
/// ```
#[must_use]
pub struct LoopBuilder {
    config: Config,
    tools: Vec<AnyTool>,
}

impl Loop {
    /// Starts to set up a loop around a model.
    pub fn builder(model: impl Model) -> LoopBuilder {
        let config = Config {
            model: AnyModel::new(model),
            name: String::new(),
            instructions: String::new(),
            settings: Settings::new(),
            rules: Rules::default(),
            hooks: Vec::new(),
            checks: Vec::new(),
            first_looks: Vec::new(),
            stop_conditions: Vec::new(),
            trace_content: false,
            compactor: Some(Arc::new(Summarize::new())),
        };
        LoopBuilder { config, tools: Vec::new() }
    }
}

impl LoopBuilder {
    /// What is known about the model, such as the context window that instructions must fit.
    pub fn model_info(&self) -> ModelInfo {
        self.config.model.info()
    }

    /// Sets the system prompt.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.config.instructions = instructions.into();
        self
    }

    /// Adds a [`Tool`](crate::Tool) or an [`AnyTool`].
    pub fn tool(self, tool: impl Into<AnyTool>) -> Self {
        self.tools([tool])
    }

    /// Adds several tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Into<AnyTool>>) -> Self {
        self.tools.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets how the model should write.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.config.settings = settings;
        self
    }

    /// Makes the answer a `T`, to be read with [`Run::answer_as`].
    ///
    /// The model gives it by calling an added tool, `final_answer`, or as JSON text. An invalid
    /// one goes back with the reason, up to [`answer_retries`](Self::answer_retries) times.
    pub fn answer_type<T: DeserializeOwned + JsonSchema>(mut self) -> Self {
        self.config.rules.answer = Some(AnswerType::of::<T>());
        self
    }

    /// Adds hooks that can await.
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.config.hooks.push(Arc::new(hooks));
        self
    }

    /// Adds a closure as [`Hooks::prepare_step`].
    pub fn prepare_step(self, hook: impl Fn(&mut Step<'_>) + Send + Sync + 'static) -> Self {
        self.hooks(PrepareStepFn(hook))
    }

    /// Adds a closure as [`Hooks::before_tool`].
    pub fn before_tool(
        self,
        hook: impl Fn(&mut BeforeTool<'_>) -> Permission + Send + Sync + 'static,
    ) -> Self {
        self.hooks(BeforeToolFn(hook))
    }

    /// Adds a closure as [`Hooks::after_tool`].
    pub fn after_tool(self, hook: impl Fn(&mut AfterTool<'_>) + Send + Sync + 'static) -> Self {
        self.hooks(AfterToolFn(hook))
    }

    /// Adds a [`Check`] that every answer must pass. They are asked in the order in which they were
    /// added. An answer goes back with the reason up to [`answer_retries`](Self::answer_retries)
    /// times, and the turn then ends as [`Rejected`](crate::Stop::Rejected).
    pub fn check(mut self, check: impl Check) -> Self {
        self.config.checks.push(Arc::new(check));
        self.config.rules.checks_answers = true;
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

    /// Whether to stop a reply while it is written, once its text repeats itself or goes on after
    /// a call as if it had the result. Off by default, since repetition can be what was asked for.
    ///
    /// A stopped reply has no usage, so none is stopped under a [cost budget](Budget::with_cost).
    pub fn stop_runaways(mut self, on: bool) -> Self {
        self.config.rules.stop_runaways = on;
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

    /// Sets how a history that nears the context window is made smaller. The default is [`Summarize`].
    pub fn compactor(mut self, compactor: impl Compactor) -> Self {
        self.config.compactor = Some(Arc::new(compactor));
        self
    }

    /// Never compacts. A history that does not fit is then the model's error.
    pub fn without_compaction(mut self) -> Self {
        self.config.compactor = None;
        self
    }

    /// Sets how many levels of [sub-agents](Loop::into_tool) there can be under this loop, up
    /// to 16. The default is 3.
    pub fn max_depth(mut self, levels: u8) -> Self {
        // Each level nests its records deeper, and they must still be readable.
        self.config.rules.max_depth = levels.min(16);
        self
    }

    /// Names the agent in spans.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.name = name.into();
        self
    }

    /// Whether spans carry instructions, messages, arguments and results. Off by default.
    pub fn trace_content(mut self, on: bool) -> Self {
        self.config.trace_content = on;
        self
    }

    /// Makes the loop.
    ///
    /// # Errors
    /// If a tool's name is illegal or taken, a schema is unusable, or a limit makes no sense.
    pub fn build(self) -> Result<Loop, Error> {
        let Self { mut config, mut tools } = self;
        let invalid = |problem: String| Error::new(ErrorKind::Config, problem);
        let rules = &mut config.rules;
        rules.check().map_err(|problem| invalid(problem.into()))?;
        if let Some(answer) = &rules.answer {
            tools.push(answer.tool.clone());
            let joined = format!("{}\n\n{}", config.instructions, wording::answer_instructions());
            config.instructions = joined.trim_start().into();
        }
        rules.tools = Toolbox::new(tools).map_err(invalid)?;
        let definitions = rules.tools.definitions().iter().map(ToolDefinition::estimated_tokens);
        rules.preamble_tokens = tokens_in(config.instructions.len()) + definitions.sum::<u64>();
        Ok(Loop { config: Arc::new(config) })
    }
}

impl fmt::Debug for LoopBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("LoopBuilder");
        fields
            .field("model", &self.config.model)
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}
