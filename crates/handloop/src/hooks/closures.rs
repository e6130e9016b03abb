//! A closure as one of the hooks.

use async_trait::async_trait;

use super::{
    answer::Answer,
    calls::{AfterTool, BeforeTool},
    interface::Hooks,
    prompt::Prompt,
    step::Step,
};
use crate::{
    machine::{Halt, Permission, Verdict},
    message::ToolCall,
    run::Run,
    tool::AnyTool,
};

/// What a hook's closure returns: a `T`, or a `Result<T, Halt>` if it may halt.
pub trait OrHalt<T> {
    /// The value, or the halt.
    fn into_result(self) -> Result<T, Halt>;
}

impl<T> OrHalt<T> for T {
    fn into_result(self) -> Result<T, Halt> {
        Ok(self)
    }
}

impl<T> OrHalt<T> for Result<T, Halt> {
    fn into_result(self) -> Self {
        self
    }
}

/// Each variant is the method with its name.
#[expect(clippy::type_complexity, reason = "each is the signature of a method")]
pub(crate) enum Closure {
    CheckPrompt(Box<dyn Fn(&mut Prompt<'_>) -> Result<(), Halt> + Send + Sync>),
    Tools(Box<dyn Fn() -> Vec<AnyTool> + Send + Sync>),
    FirstLook(Box<dyn Fn(&Run) -> Vec<ToolCall> + Send + Sync>),
    PrepareStep(Box<dyn Fn(&mut Step<'_>) -> Result<(), Halt> + Send + Sync>),
    BeforeTool(Box<dyn Fn(&mut BeforeTool<'_>) -> Result<Permission, Halt> + Send + Sync>),
    AfterTool(Box<dyn Fn(&mut AfterTool<'_>) -> Result<(), Halt> + Send + Sync>),
    AfterStep(Box<dyn Fn(&Run) -> Result<(), Halt> + Send + Sync>),
    CheckAnswer(Box<dyn Fn(&Answer<'_>) -> Result<Verdict, Halt> + Send + Sync>),
}

#[async_trait]
impl Hooks for Closure {
    async fn check_prompt(&self, prompt: &mut Prompt<'_>) -> Result<(), Halt> {
        if let Self::CheckPrompt(hook) = self { hook(prompt) } else { Ok(()) }
    }

    async fn tools(&self, _: &Run) -> Result<Vec<AnyTool>, Halt> {
        Ok(if let Self::Tools(hook) = self { hook() } else { Vec::new() })
    }

    async fn first_look(&self, run: &Run) -> Result<Vec<ToolCall>, Halt> {
        Ok(if let Self::FirstLook(hook) = self { hook(run) } else { Vec::new() })
    }

    async fn prepare_step(&self, step: &mut Step<'_>) -> Result<(), Halt> {
        if let Self::PrepareStep(hook) = self { hook(step) } else { Ok(()) }
    }

    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Result<Permission, Halt> {
        if let Self::BeforeTool(hook) = self { hook(call) } else { Ok(Permission::Allow) }
    }

    async fn after_tool(&self, call: &mut AfterTool<'_>) -> Result<(), Halt> {
        if let Self::AfterTool(hook) = self { hook(call) } else { Ok(()) }
    }

    async fn after_step(&self, run: &Run) -> Result<(), Halt> {
        if let Self::AfterStep(hook) = self { hook(run) } else { Ok(()) }
    }

    async fn check_answer(&self, answer: &Answer<'_>) -> Result<Verdict, Halt> {
        if let Self::CheckAnswer(hook) = self { hook(answer) } else { Ok(Verdict::Accept) }
    }
}
