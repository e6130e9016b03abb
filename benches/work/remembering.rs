//! Gives every agent the same response to the same request. That saves most of the time, and leaves
//! the agents' rules as the only difference between them.

use std::{collections::HashMap, sync::Mutex};

use handloop::{
    AnyModel, Content, Delta, Deltas, Model, ModelError, ModelInfo, Request, Response, async_trait,
};

pub fn remembering(model: AnyModel) -> AnyModel {
    AnyModel::new(Remembering { model, responses: Mutex::default() })
}

struct Remembering {
    model: AnyModel,
    responses: Mutex<HashMap<String, Response>>,
}

#[async_trait]
impl Model for Remembering {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let key = key(request);
        let known = self.responses.lock().unwrap().get(&key).cloned();
        let Some(response) = known else {
            let response = self.model.respond(request, deltas).await?;
            self.responses.lock().unwrap().insert(key, response.clone());
            return Ok(response);
        };
        // It comes in pieces, so that the loop can stop it as it would the model.
        for word in response.message().text().split_inclusive(' ') {
            deltas.text(word);
            tokio::task::yield_now().await;
        }
        for (call, index) in response.message().calls().zip(0..) {
            deltas.send(Delta::Calling { index, name: call.name() });
            deltas.send(Delta::Arguments { index, text: call.arguments() });
            tokio::task::yield_now().await;
        }
        Ok(response)
    }

    fn info(&self) -> ModelInfo {
        self.model.info()
    }

    async fn look_up_info(&self) {
        self.model.look_up_info().await;
    }
}

/// All that the model reads. Each agent has its own ids for calls.
fn key(request: Request<'_>) -> String {
    let mut key =
        format!("{:?}", (request.instructions(), request.tool_choice(), request.settings()));
    for tool in request.tools() {
        key += &format!("{:?}", (tool.name(), tool.description(), tool.schema_text()));
    }
    for message in request.messages() {
        key += &format!("{:?}", (message.role(), message.text()));
        for part in message.parts() {
            match part.content() {
                Content::ToolCall(call) => key += &format!("{:?}", (call.name(), call.arguments())),
                Content::ToolResult(result) => key += &format!("{:?}", result.text()),
                _ => {}
            }
        }
    }
    key
}
