//! Bedrock's Converse.

use handloop::{
    Effort, Loop, Media, Message, Part, Role, Settings, ToolOutput, Value, json, tool_fn,
};

use super::{builder, frame};
use crate::server::*;

const NOVA: &str = "bedrock:us.amazon.nova-2-lite-v1:0";

fn stream(events: Vec<(&'static str, Value)>, reason: &str) -> Canned {
    let usage =
        json!({"usage": {"inputTokens": 10, "outputTokens": 4, "cacheReadInputTokens": 90}});
    let ending = [("messageStop", json!({ "stopReason": reason })), ("metadata", usage)];
    let frames = events
        .into_iter()
        .chain(ending)
        .flat_map(|(kind, payload)| frame(":event-type", kind, payload));
    Canned {
        status: 200,
        chunks: Vec::from_iter(frames).chunks(23).map(Into::into).collect(),
        ..Canned::default()
    }
}

fn delta(index: u8, delta: Value) -> (&'static str, Value) {
    ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}))
}

/// The requests of a run with a document, signed reasoning, a tool's image and a last step.
async fn conversation() -> Vec<Seen> {
    let call = vec![
        delta(0, json!({"reasoningContent": {"text": "Hm."}})),
        delta(0, json!({"reasoningContent": {"signature": "SIGNED"}})),
        (
            "contentBlockStart",
            json!({"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "tooluse_1", "name": "draw"}}}),
        ),
        delta(1, json!({"toolUse": {"input": "{\"n\""}})),
        delta(1, json!({"toolUse": {"input": ":1}"}})),
    ];
    let server = Server::start([
        stream(call, "tool_use"),
        stream(vec![delta(0, json!({"text": "Done."}))], "end_turn"),
    ])
    .await;
    let draw =
        tool_fn("draw", "Draws.", async |_: Value| Ok(ToolOutput::image("image/png", "png")));
    let agent =
        Loop::builder(builder(&server, NOVA).api_key(KEY).build().unwrap()).tool(draw).max_steps(2);
    let agent = agent
        .instructions("Help.")
        .settings(Settings::new().with_effort(Effort::Max).with_max_output_tokens(500));
    let lease = Part::from(Media::new("application/pdf", "%PDF-").with_name("Bail n°7.pdf"));
    let run = agent.build().unwrap().prompt(Message::new(Role::User, [lease])).await.unwrap();
    assert_eq!(
        (run.answer(), run.usage().input, run.usage().cached_input),
        (Some("Done."), Some(200), Some(180))
    );
    assert!(run.usage().cost() > Some(0.0));
    server.seen()
}

#[tokio::test]
async fn nova_runs_with_tools_files_and_reasoning() {
    let Seen { head, body, .. } = conversation().await.remove(1);
    assert_mentions(head, &["/model/us.amazon.nova-2-lite-v1:0/converse-stream"]);
    let messages = body["messages"].as_array().unwrap();
    assert_eq!(messages[0]["content"][0]["document"]["name"], "Bail n 7 pdf (0-0)");
    assert_eq!(
        messages[1]["content"][0]["reasoningContent"]["reasoningText"]["signature"],
        "SIGNED"
    );
    assert_eq!(messages[1]["content"][1]["toolUse"]["input"], json!({"n": 1}));
    assert_eq!(messages[2]["content"][0]["toolResult"]["toolUseId"], "tooluse_1");
    assert!(messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]), "{body}");
    assert!(body["toolConfig"]["tools"].is_array());
    assert_eq!(
        body["additionalModelRequestFields"]["reasoningConfig"]["maxReasoningEffort"],
        "high"
    );
}

#[tokio::test]
async fn llama_is_asked_for_a_whole_reply() {
    let content = json!([{"toolUse": {"toolUseId": "t", "name": "echo", "input": {"n": 1}}}]);
    let server = Server::start([Canned::new(
        200,
        json!({"output": {"message": {"content": content}}, "stopReason": "tool_use"}),
    )])
    .await;
    let model = builder(&server, "bedrock:us.meta.llama4-scout-17b-instruct-v1:0")
        .api_key(KEY)
        .build()
        .unwrap();
    assert_eq!(
        ask(&model).await.unwrap().message().calls().next().unwrap().arguments(),
        r#"{"n":1}"#
    );
    assert_mentions(&server.seen()[0].head, &["/converse HTTP"]);
}

#[tokio::test]
#[ignore = "needs botocore in the Python that HANDLOOP_SDK_PYTHON names"]
async fn sdk_model_of_the_service_takes_our_requests() {
    let bodies = Vec::from_iter(conversation().await.into_iter().map(|seen| seen.body));
    let mut check = std::process::Command::new(std::env::var("HANDLOOP_SDK_PYTHON").unwrap());
    check
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk_converse.py"))
        .arg(json!(bodies).to_string());
    assert!(check.status().unwrap().success());
}

#[tokio::test]
async fn no_request_gets_anothers_head() {
    let server = Server::start([Canned::new(404, "")]).await;
    let new_model = || builder(&server, NOVA).api_key(KEY).build().unwrap();
    crate::heads::assert_none_gets_anothers_head(&server, new_model).await;
}
