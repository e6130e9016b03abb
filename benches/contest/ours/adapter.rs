//! handloop's provider under the least loop. It has no check, record, event or limit of the core's.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use handloop::{
    Delta, Deltas, Message, Model, Request, Role, Scratch, Status, ToolDefinition, ToolResult,
    serde_json,
};
use handloop_providers::Provider;
use work::Work;

#[derive(serde::Deserialize)]
struct Note {
    step: u64,
    text: String,
}

#[tokio::main]
async fn main() {
    let (work, url) = Work::from_arguments();
    let builder = Provider::builder("openai-chat:script").api_key("dummy");
    let model = builder.base_url(url.expect("the server's address")).build().unwrap();
    let tool = ToolDefinition::new(work::TOOL, work::DESCRIPTION, work::SCHEMA.parse().unwrap());
    work.perform(|| run(model.clone(), [tool.clone()])).await;
}

async fn run(model: Provider, tools: [ToolDefinition; 1]) -> (usize, usize) {
    let (mut messages, scratch) = (vec![Message::user(work::PROMPT)], Scratch::default());
    let shown = AtomicUsize::new(0);
    let show = |delta: Delta<'_>| {
        if let Delta::Text(text) = delta {
            shown.fetch_add(text.len(), Relaxed);
        }
    };
    loop {
        let request = Request::new(&messages).with_instructions(work::INSTRUCTIONS);
        let request = request.with_tools(&tools).with_scratch(&scratch);
        let reply = model.respond(request, Deltas::new(&show)).await.unwrap().message().clone();
        let Some(call) = reply.calls().next() else {
            return (reply.text().len(), shown.load(Relaxed));
        };
        let Note { step, text } = serde_json::from_str(call.arguments()).unwrap();
        let result = ToolResult::new(call, Status::Ok, work::note(step, &text));
        messages.extend([reply, Message::new(Role::Tool, [result])]);
    }
}
