//! The three places where the host can change what the loop does.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    AnyModel, Effect, Message, Model, Run, Settings, Status, ToolCall, ToolChoice, ToolOutput,
    values::Values,
};

/// Changes what a loop does. For a hook that need not await, [`LoopBuilder`](crate::LoopBuilder)
/// takes a closure under the same name. Hooks run in the order in which they were added.
#[async_trait]
pub trait Hooks: Send + Sync + 'static {
    /// Runs before each request. Its changes last for that step alone.
    async fn prepare_step(&self, step: &mut Step<'_>) {
        let _ = step;
    }

    /// Decides whether a valid call may run. It is asked about all the calls of a step before any
    /// of them runs. Among several hooks, `Deny` beats `Ask`, and `Ask` beats `Allow`.
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
        let _ = call;
        Permission::Allow
    }

    /// Sees, and can replace, what a tool gave back or how it failed, before that is cut to its
    /// budget and recorded.
    async fn after_tool(&self, call: &mut AfterTool<'_>) {
        let _ = call;
    }
}

macro_rules! forward_hooks {
    ($($pointer:ident),*) => {$(
        #[async_trait]
        impl<H: Hooks + ?Sized> Hooks for $pointer<H> {
            async fn prepare_step(&self, step: &mut Step<'_>) {
                H::prepare_step(self, step).await;
            }

            async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
                H::before_tool(self, call).await
            }

            async fn after_tool(&self, call: &mut AfterTool<'_>) {
                H::after_tool(self, call).await;
            }
        }
    )*};
}
forward_hooks!(Arc, Box);

/// Whether a call may run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// It may.
    Allow,
    /// It may not, for this reason, which the model reads.
    Deny(String),
    /// Pause the run, before any call of the step has run, until the host [decides](Run::held).
    Ask,
}

/// The request that is about to be made. See [`Hooks::prepare_step`].
#[derive(Debug)]
pub struct Step<'a> {
    pub(crate) run: &'a Run,
    pub(crate) last: bool,
    pub(crate) usual_instructions: &'a str,
    pub(crate) usual_settings: &'a Settings,
    pub(crate) changes: Changes,
}

/// What hooks changed for one step.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) model: Option<AnyModel>,
    pub(crate) instructions: Option<String>,
    pub(crate) settings: Option<Settings>,
    pub(crate) messages: Option<Vec<Message>>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) tool_choice: ToolChoice,
}

impl Step<'_> {
    /// The step's number in this user turn, from 1.
    pub fn number(&self) -> u32 {
        self.run.machine.step_number()
    }

    /// Whether a limit makes this the turn's last step. No hook can allow calls in it.
    pub fn is_last(&self) -> bool {
        self.last
    }

    /// The run so far.
    pub fn run(&self) -> &Run {
        self.run
    }

    /// The value of this type that the host gave to [`Run::set_value`].
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.run.values.get()
    }

    /// The messages that will be sent.
    pub fn messages(&self) -> &[Message] {
        self.changes.messages.as_deref().unwrap_or(self.run.messages())
    }

    /// Sends these messages instead; the run's history does not change. If they separate a call
    /// from its result, the step fails before anything is sent.
    pub fn set_messages(&mut self, messages: impl IntoIterator<Item = Message>) {
        self.changes.messages = Some(messages.into_iter().collect());
    }

    /// The instructions that will be sent.
    pub fn instructions(&self) -> &str {
        self.changes.instructions.as_deref().unwrap_or(self.usual_instructions)
    }

    /// Sends these instructions instead.
    pub fn set_instructions(&mut self, instructions: impl Into<String>) {
        self.changes.instructions = Some(instructions.into());
    }

    /// Asks this model instead.
    pub fn set_model(&mut self, model: impl Model) {
        self.changes.model = Some(AnyModel::new(model));
    }

    /// The step's settings, to change.
    pub fn settings_mut(&mut self) -> &mut Settings {
        self.changes.settings.get_or_insert_with(|| self.usual_settings.clone())
    }

    /// Offers only these tools. The model does not see the others, and a call to one does not run.
    pub fn set_tools(&mut self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.changes.tools = Some(names.into_iter().map(Into::into).collect());
    }

    /// Says whether the model may, must or must not call a tool.
    pub fn set_tool_choice(&mut self, choice: ToolChoice) {
        self.changes.tool_choice = choice;
    }

    /// Forbids calls. The definitions are still sent, so that prompt caches hold.
    pub fn disable_tools(&mut self) {
        self.set_tool_choice(ToolChoice::None);
    }
}

/// A call that is about to run. See [`Hooks::before_tool`].
#[derive(Debug)]
pub struct BeforeTool<'a> {
    pub(crate) run: &'a Run,
    pub(crate) call: &'a ToolCall,
    pub(crate) arguments: Value,
    pub(crate) effect: Effect,
}

impl BeforeTool<'_> {
    /// The tool's name.
    pub fn name(&self) -> &str {
        self.call.name()
    }

    /// The arguments that the tool will get, after any repair.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The tool's effect.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// The call.
    pub fn call(&self) -> &ToolCall {
        self.call
    }

    /// The run so far.
    pub fn run(&self) -> &Run {
        self.run
    }

    /// The value of this type that the host gave to [`Run::set_value`].
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.run.values.get()
    }
}

/// A call that has run. See [`Hooks::after_tool`].
#[derive(Debug)]
pub struct AfterTool<'a> {
    pub(crate) call: &'a ToolCall,
    pub(crate) values: &'a Values,
    pub(crate) status: Status,
    pub(crate) output: ToolOutput,
}

impl AfterTool<'_> {
    /// The tool's name.
    pub fn name(&self) -> &str {
        self.call.name()
    }

    /// The call.
    pub fn call(&self) -> &ToolCall {
        self.call
    }

    /// [`Ok`](Status::Ok) or [`Failed`](Status::Failed).
    pub fn status(&self) -> Status {
        self.status
    }

    /// The whole output. For a failure, its text is the error's message.
    pub fn output(&self) -> &ToolOutput {
        &self.output
    }

    /// The value of this type that the host gave to [`Run::set_value`].
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.values.get()
    }

    /// Replaces the text, and keeps the status, images and data.
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.output.text = text.into();
    }

    /// Replaces the whole output, as a success.
    pub fn set_output(&mut self, output: ToolOutput) {
        (self.status, self.output) = (Status::Ok, output);
    }

    /// Replaces the whole output with a failure.
    pub fn fail(&mut self, message: impl Into<String>) {
        (self.status, self.output) = (Status::Failed, ToolOutput::text(message));
    }
}

pub(crate) struct PrepareStepFn<F>(pub(crate) F);
pub(crate) struct BeforeToolFn<F>(pub(crate) F);
pub(crate) struct AfterToolFn<F>(pub(crate) F);

#[async_trait]
impl<F: Fn(&mut Step<'_>) + Send + Sync + 'static> Hooks for PrepareStepFn<F> {
    async fn prepare_step(&self, step: &mut Step<'_>) {
        self.0(step);
    }
}

#[async_trait]
impl<F: Fn(&mut BeforeTool<'_>) -> Permission + Send + Sync + 'static> Hooks for BeforeToolFn<F> {
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
        self.0(call)
    }
}

#[async_trait]
impl<F: Fn(&mut AfterTool<'_>) + Send + Sync + 'static> Hooks for AfterToolFn<F> {
    async fn after_tool(&self, call: &mut AfterTool<'_>) {
        self.0(call);
    }
}
