use std::{fmt, sync::Arc};

use handloop::{
    Answer, Effect, FinishedCall, Halt, Hooks, Origin, Run, Status, ToolCall, ToolResult, Turn,
    Value, Verdict, async_trait,
};

use crate::wording;

type Choose = dyn Fn(&Run) -> Option<ToolCall> + Send + Sync;

/// A [check](Hooks::check_answer) that a call, such as one that runs the tests, succeeds after the turn's last change.
///
/// Any other call that is not a read counts as a change. If the call has been made since then, by
/// the model or in a first look, its result decides and it is not made again. A turn that changed
/// nothing and never made the call passes.
///
/// ```
/// use handloop::{Loop, ToolCall, testing::ScriptedModel};
/// use handloop_agents::MustPass;
///
/// let tests = ToolCall::new("run_command", r#"{"command": "cargo test"}"#);
/// let builder = Loop::builder(ScriptedModel::new()).hooks(MustPass::new(move |_| Some(tests.clone())));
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
impl Hooks for MustPass {
    async fn check_answer(&self, answer: &Answer<'_>) -> Result<Verdict, Halt> {
        let Some(required) = self.0(answer.run()) else { return Ok(Verdict::Accept) };
        let mut has_changed = false;
        let mut since_change: Option<&ToolResult> = None;
        for finished in answer.run().turns().last().map(Turn::calls).unwrap_or_default() {
            let result = finished.result();
            if matches!(result.status(), Status::Denied | Status::Skipped) {
                continue;
            }
            if is_same(finished.call(), &required) {
                // An agent that lacks the tool cannot make the call, though this check can.
                let was_refused = finished.effect().is_none() && result.status() == Status::Failed;
                if was_refused && finished.call().origin() != Origin::Host {
                    continue;
                }
                since_change = (result.status() != Status::Interrupted).then_some(result);
            } else if may_have_changed(finished) {
                has_changed = true;
                since_change = None;
            }
        }
        Ok(match since_change {
            Some(result) if result.status() == Status::Ok => Verdict::Accept,
            Some(result) if has_changed => Verdict::Reject(wording::still_fails(&required, result)),
            Some(_) => Verdict::Reject(wording::nothing_changed(&required)),
            None if has_changed => Verdict::Call(required),
            None => Verdict::Accept,
        })
    }

    fn holds_back(&self) -> bool {
        false
    }
}

/// Even a write that failed may have done part of its work. Of work done elsewhere, nothing is known.
fn may_have_changed(finished: &FinishedCall) -> bool {
    match finished.effect() {
        Some(effect) => effect != Effect::Read,
        None => finished.result().status() == Status::Ok,
    }
}

fn is_same(call: &ToolCall, other: &ToolCall) -> bool {
    let arguments = |call: &ToolCall| call.arguments().parse::<Value>().ok();
    call.name() == other.name() && arguments(call) == arguments(other)
}

impl fmt::Debug for MustPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MustPass").finish_non_exhaustive()
    }
}
