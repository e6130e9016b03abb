//! The places where the host can change what the loop does.

mod calls;
mod check;
mod closures;
mod policy;
mod prompt;
mod step;

use std::sync::Arc;

use async_trait::async_trait;

use crate::machine::Permission;
pub use calls::{AfterTool, BeforeTool};
pub use check::{Answer, Check};
pub(crate) use closures::{AfterToolFn, BeforeToolFn, PrepareStepFn};
pub(crate) use policy::Policy;
pub use prompt::{Prompt, PromptCheck};
pub use step::Step;

/// Changes what a loop does. For a hook that need not await, [`LoopBuilder`](crate::LoopBuilder)
/// takes a closure under the same name. Hooks run in the order in which they were added.
/// Each can [halt](crate::Halt) the turn, and a cancel or the time budget ends one that hangs.
///
/// ```
/// use handloop::{BeforeTool, Hooks, Loop, Permission, Status, async_trait};
/// use handloop::{testing::ScriptedModel, tool_fn};
///
/// struct NoRefunds;
///
/// #[async_trait]
/// impl Hooks for NoRefunds {
///     async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
///         if call.name() == "refund" {
///             return Permission::Deny("Refunds are closed today.".into());
///         }
///         Permission::Allow
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let model = ScriptedModel::new().call("refund", "{}").text("Please ask tomorrow.");
/// let refund = tool_fn("refund", "Refunds the order.", async |()| Ok("Refunded.".into()));
/// let run = Loop::builder(model).tool(refund).hooks(NoRefunds).build()?.prompt("Refund me.").await?;
///
/// let (_, result) = run.turn_calls().next().unwrap();
/// assert_eq!(result.status(), Status::Denied);
/// # Ok(()) }
/// ```
#[async_trait]
pub trait Hooks: Send + Sync + 'static {
    /// Runs before each request. Its changes last for that step alone.
    async fn prepare_step(&self, step: &mut Step<'_>) {
        let _ = step;
    }

    /// Decides whether a valid call may run. It is asked about all the calls of a step before any
    /// of them runs. Among several hooks, `Deny` beats `Ask`, and `Ask` beats `Allow`.
    ///
    /// It can be asked about one call again: after a crash, and after an [approval](crate::Run::approve).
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
