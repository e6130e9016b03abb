//! While the test fails, the code in an answer is taken as the change. A small model writes a
//! corrected function far better than it writes a call to `edit_file`.

use handloop::{Answer, Check, Message, Origin, Role, Run, Status, Step, Verdict, async_trait};
use handloop_fs::Workspace;

const HOW: &str = "Say in one sentence what the bug is. Then write the whole corrected function in \
    one ``` code block, without its docstring. I will save it and run the test.";
/// At temperature 0, a small model answers a failure with the code that failed.
const RETRY_TEMPERATURE: f64 = 0.7;

/// Proposes the answer's code as an edit, which is approved like any other.
pub struct SaveCode(pub Workspace);

#[async_trait]
impl Check for SaveCode {
    async fn check(&self, answer: &Answer<'_>) -> Verdict {
        if !test_fails(answer.run()) {
            return Verdict::Accept;
        }
        self.0.suggested_edit(answer).await.map_or(Verdict::Accept, Verdict::Call)
    }
}

/// Tells a small model to answer in that way.
pub fn coach(step: &mut Step<'_>) {
    let follows_results = step.messages().last().is_some_and(|last| last.role() == Role::Tool);
    if follows_results || !test_fails(step.run()) {
        return;
    }
    step.set_messages([step.messages(), &[Message::user(HOW)]].concat());
    if step.number() > 1 && step.settings_mut().temperature == Some(0.0) {
        step.settings_mut().temperature = Some(RETRY_TEMPERATURE);
    }
}

/// Whether the test failed the last time that the loop ran it, and nothing has been saved since.
fn test_fails(run: &Run) -> bool {
    let mut fails = false;
    for (call, result) in run.turn_calls() {
        match (call.name(), result.status()) {
            ("run_command", status) if call.origin() == Origin::Host => {
                fails = status == Status::Failed;
            }
            ("edit_file" | "write_file", Status::Ok) => fails = false,
            _ => {}
        }
    }
    fails
}
