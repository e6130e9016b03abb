//! Requests share their encoded tools, instructions and settings, and none may get another's.

use std::collections::BTreeSet;

use handloop::{
    Deltas, HostedTool, Message, Model, Request, Scratch, Settings, ToolChoice, ToolDefinition,
    Value, json,
};
use handloop_providers::Provider;

use crate::{anthropic, chat, gemini, responses, server::*};

/// Sends every two of some requests that differ a little, and compares each with what a new provider sends.
pub async fn assert_none_gets_anothers_head(server: &Server, new_model: impl Fn() -> Provider) {
    let schema = |field: &str| -> Value {
        json!({"type": "object", "properties": {field: {"type": "string"}}, "required": [field]})
    };
    let tool = |name, description, field| [ToolDefinition::new(name, description, schema(field))];
    let tools = [tool("echo", "A.", "a"), tool("echo", "B.", "a"), tool("echo", "A.", "b")];
    let deferred = tool("later", "C.", "c");
    let hosted =
        ["a.test", "b.test"].map(|host| [HostedTool::web_search().with_allowed_domains([host])]);
    let settings = [
        Settings::new().with_max_output_tokens(70),
        Settings::new().with_output_schema(schema("a")),
        Settings::new().with_output_schema(schema("b")),
    ];
    let (greeting, with_calls) = ([Message::user("Hi.")], conversation_with_calls().await);
    let usual = Request::new(&greeting).with_instructions("Help Ann.").with_tools(&tools[0]);
    let mut requests = vec![
        usual,
        usual.with_instructions("Help Bob."),
        usual.with_tools(&tools[1]),
        usual.with_tools(&tools[2]),
        usual.with_deferred_tools(&deferred),
        usual.with_hosted_tools(&hosted[0]),
        usual.with_hosted_tools(&hosted[1]),
    ];
    requests.extend(settings.iter().map(|settings| usual.with_settings(settings)));
    for callless in [usual.with_tools(&[]), usual.with_tool_choice(&ToolChoice::None)] {
        requests.extend([callless, callless.with_messages(&with_calls)]);
    }

    let send = async |model: &Provider, request| {
        model.respond(request, Deltas::default()).await.unwrap_err();
        server.seen().pop().unwrap().text
    };
    let mut alone = Vec::new();
    for request in &requests {
        alone.push(send(&new_model(), *request).await);
    }
    assert!(BTreeSet::from_iter(&alone).len() >= 10);
    for changed in [
        usual.with_instructions("Help Bob."),
        usual.with_tools(&tools[1]),
        usual.with_tool_choice(&ToolChoice::None),
        usual.with_settings(&settings[0]),
    ] {
        assert_ne!(send(&new_model(), changed).await, alone[0]);
    }
    let shared = new_model();
    let scratches = Vec::from_iter(requests.iter().map(|_| Scratch::default()));
    for (first, scratch) in requests.iter().zip(&scratches) {
        for (second, expected) in requests.iter().zip(&alone) {
            send(&shared, first.with_scratch(scratch)).await;
            assert_eq!(send(&shared, second.with_scratch(scratch)).await, *expected);
        }
    }
}

async fn conversation_with_calls() -> Vec<Message> {
    let server = Server::start([responses::calls(1), responses::says("Done.")]).await;
    let agent = handloop::Loop::builder(server.model(responses::RESPONSES)).tool(echo());
    agent.build().unwrap().prompt("Hi.").await.unwrap().messages().to_vec()
}

#[tokio::test]
async fn no_request_gets_anothers_head() {
    let known = [responses::RESPONSES, anthropic::ANTHROPIC, gemini::GEMINI];
    for spec in known.into_iter().chain([chat::CHAT, "openai:m", "gemini:m", "anthropic:m"]) {
        let server = Server::start([Canned::new(404, "")]).await;
        assert_none_gets_anothers_head(&server, || server.model(spec)).await;
    }
}

#[tokio::test]
async fn a_run_that_uses_two_models_sends_each_its_own_head() {
    let server = Server::start([Canned::new(404, "")]).await;
    let (messages, scratch) = ([Message::user("Hi.")], Scratch::default());
    for spec in ["openai-chat:first", "openai-chat:second"] {
        let request = Request::new(&messages).with_scratch(&scratch);
        server.model(spec).respond(request, Deltas::default()).await.unwrap_err();
    }
    assert_eq!(server.seen()[1].body["model"], "second");
}
