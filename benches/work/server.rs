//! As much of OpenAI's Chat Completions as lets the baseline use the embedded model, on loopback.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, anyhow};
use handloop::{
    AnyModel, Content, Deltas, Finish, Message, Model, Part, Request, Response, Role, Settings,
    Status, ToolCall, ToolDefinition, ToolResult, Value,
    serde_json::{self, json},
};

pub struct Server(Arc<tiny_http::Server>);

impl Server {
    pub fn bind() -> anyhow::Result<Self> {
        let server = tiny_http::Server::http("127.0.0.1:0").map_err(|why| anyhow!(why))?;
        Ok(Self(Arc::new(server)))
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.0.server_addr())
    }

    /// Answers one request after another. Dropping the future stops the model.
    pub async fn serve(&self, model: &AnyModel, settings: &Settings) -> anyhow::Result<Infallible> {
        loop {
            let server = self.0.clone();
            let (request, body) = tokio::task::spawn_blocking(move || {
                let mut request = server.recv()?;
                let body: Value = serde_json::from_reader(request.as_reader())?;
                anyhow::Ok((request, body))
            })
            .await??;
            let reply = match complete(model, settings, &body).await {
                Ok(chunk) => {
                    tiny_http::Response::from_string(format!("data: {chunk}\n\ndata: [DONE]\n\n"))
                        .with_header(header("Content-Type: text/event-stream")?)
                }
                Err(why) => tiny_http::Response::from_string(why.to_string()).with_status_code(400),
            };
            request.respond(reply)?;
        }
    }

    /// Ends the wait for a request that a dropped `serve` left behind.
    pub fn release(&self) {
        self.0.unblock();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.release();
    }
}

fn header(line: &str) -> anyhow::Result<tiny_http::Header> {
    line.parse().ok().context("not a header")
}

async fn complete(model: &AnyModel, settings: &Settings, body: &Value) -> anyhow::Result<Value> {
    let (mut instructions, mut messages) = (String::new(), Vec::<Message>::new());
    for message in items(&body["messages"]) {
        let content = text(&message["content"]);
        match message["role"].as_str() {
            Some("system" | "developer") => instructions = content,
            Some("user") => messages.push(Message::user(content)),
            Some("assistant") => {
                let mut parts = vec![Part::from(Content::Text(content))];
                for call in items(&message["tool_calls"]) {
                    let function = &call["function"];
                    let made = ToolCall::new(text(&function["name"]), text(&function["arguments"]));
                    parts.push(made.with_provider_id(text(&call["id"])).into());
                }
                messages.push(Message::new(Role::Assistant, parts));
            }
            Some("tool") => {
                let id = message["tool_call_id"].as_str();
                let call =
                    messages.iter().flat_map(Message::calls).find(|call| call.provider_id() == id);
                let result = ToolResult::new(call.context("no such call")?, Status::Ok, content);
                messages.push(Message::new(Role::Tool, [result]));
            }
            role => anyhow::bail!("unknown role {role:?}"),
        }
    }
    let define = |tool: &Value| {
        let function = &tool["function"];
        let (name, description) = (text(&function["name"]), text(&function["description"]));
        ToolDefinition::new(name, description, function["parameters"].clone())
    };
    let tools: Vec<_> = items(&body["tools"]).map(define).collect();
    let request = Request::new(&messages).with_instructions(&instructions).with_tools(&tools);
    let response = model.respond(request.with_settings(settings), Deltas::default()).await?;
    Ok(chunk(&response, messages.len()))
}

/// A whole response as one chunk of a stream. `place` makes the ids of its calls unique.
fn chunk(response: &Response, place: usize) -> Value {
    let mut calls = Vec::new();
    for (index, call) in response.message().calls().enumerate() {
        let function = json!({ "name": call.name(), "arguments": call.arguments() });
        let id = format!("call_{place}_{index}");
        calls.push(json!({ "index": index, "id": id, "type": "function", "function": function }));
    }
    let finish = match response.finish() {
        Finish::Truncated => "length",
        _ if calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let delta = json!({ "content": response.message().text(), "tool_calls": calls });
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] })
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// A string, or the text of an array of parts.
fn text(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.into(),
        None => items(content).filter_map(|part| part["text"].as_str()).collect(),
    }
}
