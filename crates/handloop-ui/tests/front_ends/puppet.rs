//! A model that does what the prompt says. The prompt is JSON: a list of steps, each a list of actions.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use handloop::{
    Content, Delta, Deltas, Message, Model, ModelError, ModelErrorKind, Part, Request, Response,
    Role, ToolCall, async_trait, serde_json,
};
use serde::Deserialize;
use tokio::sync::watch;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Think(String),
    Say(String),
    Call(String, String),
    /// Streams the start of a call, and never ends it.
    Begin(String, String),
    /// Discards the step so far, as a retry does.
    Reset,
    Finish(handloop::Finish),
    Await(String),
    Fail(String),
}

#[derive(Clone, Default)]
pub struct Puppet {
    gates: watch::Sender<BTreeSet<String>>,
    last_request: Arc<Mutex<Vec<Message>>>,
}

impl Puppet {
    pub fn open(&self, gate: &str) {
        self.gates.send_modify(|gates| gates.extend([gate.into()]));
    }

    pub async fn pass(&self, gate: &str) {
        self.gates.subscribe().wait_for(|gates| gates.contains(gate)).await.unwrap();
    }

    pub fn last_request(&self) -> Vec<Message> {
        self.last_request.lock().unwrap().clone()
    }
}

fn actions(messages: &[Message]) -> Vec<Action> {
    let mut steps_taken = 0;
    for message in messages.iter().rev() {
        if message.role() == Role::Assistant {
            steps_taken += 1;
        } else if let Ok(steps) = serde_json::from_str::<Vec<Vec<Action>>>(&message.text()) {
            return steps.into_iter().nth(steps_taken).unwrap_or(vec![Action::Say("Done.".into())]);
        }
    }
    vec![Action::Say("Hello.".into())]
}

#[async_trait]
impl Model for Puppet {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        *self.last_request.lock().unwrap() = request.messages().into();
        let mut parts: Vec<Part> = Vec::new();
        for (action, index) in actions(request.messages()).into_iter().zip(0..) {
            match action {
                Action::Think(text) => {
                    deltas.send(Delta::Reasoning(&text));
                    parts.push(Content::Reasoning(text).into());
                }
                Action::Say(text) => {
                    text.split_inclusive(' ').for_each(|word| deltas.text(word));
                    parts.push(Part::text(text));
                }
                Action::Call(name, arguments) => {
                    deltas.send(Delta::Calling { index, name: &name });
                    for text in arguments.split_inclusive(':') {
                        deltas.send(Delta::Arguments { index, text });
                    }
                    parts.push(ToolCall::new(name, arguments).into());
                }
                Action::Begin(name, text) => {
                    deltas.send(Delta::Calling { index, name: &name });
                    deltas.send(Delta::Arguments { index, text: &text });
                }
                Action::Reset => {
                    deltas.reset();
                    parts.clear();
                }
                Action::Finish(finish) => return Ok(Response::new(parts).with_finish(finish)),
                Action::Await(gate) => self.pass(&gate).await,
                Action::Fail(why) => return Err(ModelError::new(ModelErrorKind::Server, why)),
            }
        }
        Ok(Response::new(parts))
    }
}
