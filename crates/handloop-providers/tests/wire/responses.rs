use handloop::{Finish, Loop, ModelErrorKind, Value, json};

use crate::server::*;

pub const RESPONSES: &str = "openai:gpt-5";

pub fn stream(items: Vec<Value>, ending: Value) -> Canned {
    let done = items.into_iter().enumerate().map(
        |(at, item)| json!({"type": "response.output_item.done", "output_index": at, "item": item}),
    );
    let kind = format!("response.{}", ending["status"].as_str().unwrap());
    Canned::events(done.chain([json!({"type": kind, "response": ending})]))
}

fn completed(items: Vec<Value>) -> Canned {
    stream(items, json!({"status": "completed", "output": []}))
}

fn message(text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary", "content": content})
}

fn reasoning(n: u8) -> Value {
    json!({"type": "reasoning", "id": format!("rs_{n}"), "summary": [], "encrypted_content": format!("SIGNED-openai-{n}")})
}

fn call(name: &str, n: u8) -> Value {
    let (id, arguments) = (format!("{name}{n}"), json!({ "n": n }).to_string());
    json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": format!("call|{id}|{}", "x".repeat(40)), "name": name, "arguments": arguments})
}

pub fn says(text: &str) -> Canned {
    completed(vec![message(text)])
}

/// Encrypted reasoning and two calls, with ids that some other providers would refuse.
pub fn calls(n: u8) -> Canned {
    completed(vec![reasoning(n), call("echo", n), call("see", n)])
}

async fn sent_back(first: Canned) -> Vec<Value> {
    let server = Server::start([first, says("Done.")]).await;
    Loop::builder(server.model(RESPONSES))
        .tool(echo())
        .build()
        .unwrap()
        .prompt("Go.")
        .await
        .unwrap();
    server.seen()[1].body["input"].as_array().unwrap()[1..].to_vec()
}

#[tokio::test]
async fn items_go_back_as_they_came() {
    let items = vec![
        reasoning(1),
        json!({"type": "web_search_call", "id": "ws_1", "status": "completed"}),
        message("Look."),
        call("echo", 1),
    ];
    assert_eq!(sent_back(completed(items.clone())).await[..4], items);
}

#[tokio::test]
async fn nothing_goes_back_that_the_server_would_refuse() {
    let unstored = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let input = sent_back(completed(vec![unstored, message("Look."), call("echo", 1)])).await;
    assert!(
        input.len() == 3
            && input.iter().all(|item| item["id"].is_null())
            && input[0]["phase"] == "commentary"
    );

    let cut =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    let input = sent_back(stream(vec![reasoning(1)], cut)).await;
    assert_eq!((&input[0], &input[1]["role"]), (&reasoning(1), &json!("assistant")));
}

#[tokio::test]
async fn each_way_of_ending_is_read() {
    let ending = json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output": [message("Pa")]});
    let response = read(RESPONSES, stream(vec![], ending)).await.unwrap();
    assert_eq!(
        (response.finish(), response.message().text()),
        (Finish::ContentFilter, "Pa".into())
    );
    let flat = Canned::events([
        json!({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down."}),
    ]);
    assert_eq!(read(RESPONSES, flat).await.unwrap_err().kind(), ModelErrorKind::RateLimit);
    let failed = stream(
        vec![],
        json!({"status": "failed", "error": {"code": "server_error", "message": "Sorry."}}),
    );
    assert_mentions(read(RESPONSES, failed).await.unwrap_err(), &["Sorry."]);
}

#[tokio::test]
async fn a_failure_that_would_come_again_is_not_transient() {
    for (code, is_transient) in
        [("bio_policy", false), ("image_too_large", false), ("server_error", true)]
    {
        let response = json!({"status": "failed", "error": {"code": code, "message": "No."}});
        let reply = Canned::events([json!({"type": "response.failed", "response": response})]);
        assert_eq!(read("openai:gpt-5", reply).await.unwrap_err().is_transient(), is_transient);
    }
}

#[tokio::test]
async fn a_described_reference_is_not_sent_as_strict() {
    for (field, is_strict) in
        [(json!({"$ref": "#"}), true), (json!({"$ref": "#", "description": "D"}), false)]
    {
        let schema = json!({"type": "object", "properties": {"a": field}, "required": ["a"], "additionalProperties": false});
        let server = Server::start([says("{}")]).await;
        let settings = handloop::Settings::new().with_output_schema(schema);
        let agent = handloop::Loop::builder(server.model("openai:gpt-5")).settings(settings);
        agent.build().unwrap().prompt("Go.").await.unwrap();
        assert_eq!(server.seen()[0].body["text"]["format"]["strict"], is_strict);
    }
}

#[tokio::test]
async fn summaries_of_reasoning_are_asked_for_until_the_server_refuses_them() {
    let message = "Your organization must be verified to generate reasoning summaries.";
    let refusal = Canned::new(400, json!({"error": {"message": message}}));
    let server = Server::start([refusal, says("Hi.")]).await;
    let model = server.model("openai:gpt-6-luna");
    ask(&model).await.unwrap();
    ask(&model).await.unwrap();
    let asked = server.seen().into_iter().map(|seen| seen.body["reasoning"]["summary"] == "auto");
    assert_eq!(asked.collect::<Vec<_>>(), [true, false, false]);
}

#[tokio::test]
async fn instructions_get_a_cache_mark_where_the_model_needs_one() {
    let server = Server::start([says("Hi.")]).await;
    for spec in ["openai:gpt-6-luna", "openai:gpt-5.4"] {
        let agent = Loop::builder(server.model(spec)).instructions("Help.").build().unwrap();
        agent.prompt("Go.").await.unwrap();
    }
    let (marked, plain) = (&server.seen()[0].body, &server.seen()[1].body);
    let block = &marked["input"][0]["content"][0];
    assert!(block["text"] == "Help." && block["prompt_cache_breakpoint"].is_object(), "{marked}");
    assert!(marked["instructions"].is_null() && marked["input"][1]["role"] == "user");
    assert_eq!(plain["instructions"], "Help.");
}

#[tokio::test]
async fn azure_uses_responses_for_a_model_that_needs_it() {
    let server = Server::start([says("Hi."), says("Hi."), crate::chat::says("Hi.")]).await;
    let deployment = server.builder("azure:ours").like("azure:gpt-6-sol").build().unwrap();
    for model in [server.model("azure:gpt-6-luna"), deployment, server.model("azure:gpt-4o")] {
        ask(&model).await.unwrap();
    }
    for (seen, path) in server.seen().iter().zip(["responses", "responses", "chat/completions"]) {
        assert_mentions(&seen.head, &[&format!("POST /v1/{path} "), &format!("api-key: {KEY}")]);
    }
}
