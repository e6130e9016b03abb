//! While the test fails, a small model is asked for code and not for calls.

use handloop::{Halt, Hooks, Message, Role, Step, async_trait};

use super::{course::Course, task::Task, tools};
use crate::wording;

/// At temperature 0, a small model answers a failure with the code that failed.
const RETRY_TEMPERATURE: f64 = 0.7;
/// With more pieces of code than this, it is pointed to one at a time.
const FEW_CANDIDATES: usize = 3;
/// Enough for a sentence and two lines.
const LINES_TOKENS: u64 = 160;

pub(super) struct Coaching(pub(super) Task);

#[async_trait]
impl Hooks for Coaching {
    async fn prepare_step(&self, step: &mut Step<'_>) -> Result<(), Halt> {
        let follows_results = step.messages().last().is_some_and(|last| last.role() == Role::Tool);
        let course = Course::of(step.run(), &self.0).await?;
        if follows_results || course.is_none_or(|course| course.latest.is_none() || course.passes())
        {
            return Ok(());
        }
        let mut messages = without_futile_attempts(step.messages());
        let (candidates, earlier_steps) = (tools::candidates(step.run()), step.number() - 1);
        let mut is_repeat = earlier_steps > 0;
        if candidates.len() <= FEW_CANDIDATES {
            messages.push(Message::user(wording::REWRITE_FUNCTION));
        } else {
            // Among much code it invents a function, and writes until it is stopped.
            let candidate = candidates[earlier_steps as usize % candidates.len()];
            messages.push(Message::user(wording::correct_line(candidate)));
            is_repeat = earlier_steps as usize >= candidates.len();
            let most = &mut step.settings_mut().max_output_tokens;
            *most = Some(most.map_or(LINES_TOKENS, |most| most.min(LINES_TOKENS)));
        }
        step.set_messages(messages);
        // With the code before it, the tools only take up its window.
        if tools::pages_found(step.run()) > 0 && !self.0.may_change_tests {
            step.set_tools(Vec::<String>::new());
        }
        let settings = step.settings_mut();
        if is_repeat && settings.temperature == Some(0.0) {
            settings.temperature = Some(RETRY_TEMPERATURE);
            settings.seed = settings.seed.map(|seed| seed.wrapping_add(earlier_steps.into()));
        }
        Ok(())
    }
}

/// Leaves out each answer that taught nothing, with its rejection. A small model copies what it can see.
fn without_futile_attempts(messages: &[Message]) -> Vec<Message> {
    let mut kept = Vec::<Message>::new();
    for message in messages {
        let is_futile =
            message.role() == Role::User && message.text().ends_with(wording::TRY_AGAIN);
        let is_answer =
            |last: &mut Message| last.role() == Role::Assistant && last.calls().next().is_none();
        if !is_futile || kept.pop_if(is_answer).is_none() {
            kept.push(message.clone());
        }
    }
    kept
}
