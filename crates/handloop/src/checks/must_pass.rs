use std::{fmt, sync::Arc};

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    hooks::{Answer, Check},
    machine::Verdict,
    message::{Status, ToolCall, ToolResult},
    run::Run,
    tool::Effect,
    wording,
};

type Choose = dyn Fn(&Run) -> Option<ToolCall> + Send + Sync;

/// A [`Check`] that a call, such as one that runs the tests, succeeds after the turn's last change.
///
/// Any other call that is not a read counts as a change. If the call has been made since then, by
/// the model or in a first look, its result decides and it is not made again. A turn that changed
/// nothing and never made the call passes.
///
/// ```
/// use handloop::{Loop, MustPass, ToolCall, testing::ScriptedModel};
///
/// let tests = ToolCall::new("run_command", r#"{"command": "cargo test"}"#);
/// let builder = Loop::builder(ScriptedModel::new()).check(MustPass::new(move |_| Some(tests.clone())));
/// ```
#[derive(Clone)]
pub struct MustPass(Arc<Choose>);

impl MustPass {
    /// Requires a call, which can depend on the run, such as a command that its prompt names. Where
    /// there is none, any answer passes.
    pub fn new(choose: impl Fn(&Run) -> Option<ToolCall> + Send + Sync + 'static) -> Self {
        Self(Arc::new(choose))
    }
}

#[async_trait]
impl Check for MustPass {
    async fn check(&self, answer: &Answer<'_>) -> Verdict {
        let Some(required) = self.0(answer.run()) else { return Verdict::Accept };
        let mut has_changed = false;
        let mut since_change: Option<&ToolResult> = None;
        for (call, result) in answer.run().turn_calls() {
            if matches!(result.status(), Status::Denied | Status::Skipped) {
                continue;
            }
            if is_same(call, &required) {
                since_change = (result.status() != Status::Interrupted).then_some(result);
            } else if answer.effect_of(call.name()).is_some_and(|effect| effect != Effect::Read) {
                // Even a write that failed may have done part of its work.
                has_changed = true;
                since_change = None;
            }
        }
        match since_change {
            Some(result) if result.status() == Status::Ok => Verdict::Accept,
            Some(result) if has_changed => Verdict::Reject(wording::still_fails(&required, result)),
            Some(_) => Verdict::Reject(wording::nothing_changed(&required)),
            None if has_changed => Verdict::Call(required),
            None => Verdict::Accept,
        }
    }

    fn holds_back(&self) -> bool {
        false
    }
}

fn is_same(call: &ToolCall, other: &ToolCall) -> bool {
    let arguments = |call: &ToolCall| serde_json::from_str::<Value>(call.arguments()).ok();
    call.name() == other.name() && arguments(call) == arguments(other)
}

impl fmt::Debug for MustPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MustPass").finish_non_exhaustive()
    }
}
