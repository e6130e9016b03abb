//! A small model is asked one thing at a time, and first whether the passages have the answer.
//!
//! It judges that well. Asked for an answer or an admission in one reply, it guesses or always gives up.

use handloop::{Halt, Hooks, Message, Part, Role, Step, Value, async_trait, json, serde_json};
use serde::Deserialize;

use crate::wording::{self, ANSWER_NOW, HAS_ANSWER, IN_ENGLISH, SEARCHED_AGAIN};

/// A reply that is meant for the loop, and is no answer.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Aside {
    HasAnswer(bool),
    QuestionInEnglish(String),
}

impl Aside {
    pub(super) fn of(reply: &str) -> Option<Self> {
        // Where a server does not enforce the schema, prose can follow.
        serde_json::Deserializer::from_str(reply).into_iter().next()?.ok()
    }
}

pub(super) struct Interview;

#[async_trait]
impl Hooks for Interview {
    async fn prepare_step(&self, step: &mut Step<'_>) -> Result<(), Halt> {
        // The host's own tools, or its type for the answer, need a free reply.
        if !step.tools().is_empty() || step.settings_mut().output_schema.is_some() {
            return Ok(());
        }
        let last = step.messages().last().map(Message::text).unwrap_or_default();
        let mut messages = without_asides(step.messages());
        if last.ends_with(IN_ENGLISH) {
            let question = step.run().prompt().map(Message::text).unwrap_or_default();
            messages = vec![Message::user(wording::translate(&question))];
            step.settings_mut().output_schema = Some(form("question_in_english", "string"));
        } else if last.ends_with(ANSWER_NOW) {
            append(&mut messages, ANSWER_NOW);
        } else if step.number() == 1 || last.contains(SEARCHED_AGAIN) {
            append(&mut messages, HAS_ANSWER);
            step.settings_mut().output_schema = Some(form("has_answer", "boolean"));
        }
        step.set_messages(messages);
        Ok(())
    }
}

fn form(field: &str, kind: &str) -> Value {
    json!({
        "type": "object",
        "properties": {field: {"type": kind}},
        "required": [field],
        "additionalProperties": false,
    })
}

/// In a message of its own, a request is taken for the user's question.
fn append(messages: &mut [Message], request: &str) {
    if let Some(last) = messages.last_mut() {
        let parts = last.parts().iter().cloned().chain([Part::text(format!("\n{request}"))]);
        *last = Message::new(last.role(), parts);
    }
}

/// Leaves out the replies that the loop went on from, and its requests. A small model copies what it can see.
fn without_asides(messages: &[Message]) -> Vec<Message> {
    let mut kept = Vec::<Message>::new();
    for message in messages {
        let text = if message.role() == Role::User { message.text() } else { String::new() };
        let is_request = text.ends_with(ANSWER_NOW) || text.ends_with(IN_ENGLISH);
        if is_request || text.contains(SEARCHED_AGAIN) {
            kept.pop_if(|last| last.role() == Role::Assistant && last.calls().next().is_none());
        }
        if !is_request {
            kept.push(message.clone());
        }
    }
    kept
}
