//! While the test fails, the code in an answer is taken as the change. A small model writes a
//! corrected function far better than it writes a call to `edit_file`.

use handloop::{
    Answer, Halt, Hooks, Message, Origin, Role, Run, Status, Step, Verdict, async_trait,
};
use handloop_fs::Workspace;

const HOW: &str = "Say in one sentence what the bug is. Then write the whole corrected function in \
    one ``` code block, without its docstring. I will save it and run the test.";
/// At temperature 0, a small model answers a failure with the code that failed.
const RETRY_TEMPERATURE: f64 = 0.7;
/// A small model's attempts are short, and one in several is right.
pub const RETRIES: u32 = 3;

/// Proposes the answer's code as an edit, which is approved like any other.
pub struct SaveCode(pub Workspace);

#[async_trait]
impl Hooks for SaveCode {
    async fn check_answer(&self, answer: &Answer<'_>) -> Result<Verdict, Halt> {
        if !test_fails(answer.run()) {
            return Ok(Verdict::Accept);
        }
        Ok(self.0.suggested_edit(answer).await.map_or(Verdict::Accept, Verdict::Call))
    }

    fn holds_back(&self) -> bool {
        false
    }
}

/// Tells a small model to answer in that way.
pub fn coach(step: &mut Step<'_>) {
    let follows_results = step.messages().last().is_some_and(|last| last.role() == Role::Tool);
    if follows_results || !test_fails(step.run()) {
        return;
    }
    let earlier_steps = step.number() - 1;
    let mut messages = step.messages();
    if fails_as_at_first(step.run()) {
        messages = without_attempts(messages, earlier_steps);
    }
    step.set_messages([messages, &[Message::user(HOW)]].concat());

    let settings = step.settings_mut();
    if earlier_steps > 0 && settings.temperature == Some(0.0) {
        settings.temperature = Some(RETRY_TEMPERATURE);
        settings.seed = settings.seed.map(|seed| seed.wrapping_add(earlier_steps.into()));
    }
}

/// Leaves out the latest answers, each with its rejection. A small model copies what it can see.
fn without_attempts(mut messages: &[Message], most: u32) -> &[Message] {
    for _ in 0..most {
        let [earlier @ .., answer, rejection] = messages else { break };
        if answer.role() != Role::Assistant || rejection.role() != Role::User {
            break;
        }
        messages = earlier;
    }
    messages
}

/// Whether the attempts have taught nothing. Digits do not count, since times and lines change.
fn fails_as_at_first(run: &Run) -> bool {
    let mut outputs = Vec::new();
    for (call, result) in run.turn_calls() {
        if call.name() == "run_command" && call.origin() == Origin::Host {
            outputs.push(result.text().replace(char::is_numeric, ""));
        }
    }
    outputs.first() == outputs.last()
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
