use handloop::{
    Effort, Finish, Loop, Message, ModelErrorKind, Response, Settings, ToolOutput, Value, json,
    tool_fn,
};

use crate::server::*;

pub const CHAT: &str = "openai-chat:m";

pub fn delta(delta: Value) -> String {
    json!({"choices": [{"index": 0, "delta": delta}]}).to_string()
}

pub fn stream(deltas: impl IntoIterator<Item = Value>) -> Canned {
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}).to_string();
    Canned::events(deltas.into_iter().map(delta).chain([end, "[DONE]".into()]))
}

pub fn says(text: &str) -> Canned {
    stream([json!({ "content": text })])
}

pub fn calls(id: &str, name: &str, arguments: Value) -> Canned {
    stream([
        json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": arguments.to_string()}}]}),
    ])
}

pub fn written(response: &Response) -> Vec<String> {
    response.message().calls().map(|call| format!("{} {}", call.name(), call.arguments())).collect()
}

#[tokio::test]
async fn calls_are_told_apart_however_the_server_numbers_them() {
    let piece = |index: Option<u8>, id: &str, name: &str, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (head, tail, one, two) =
        (json!("{\"n\":"), json!("1}"), json!("{\"n\":1}"), json!("{\"n\":2}"));
    let streams = [
        vec![
            piece(None, "a", "f", head.clone()),
            piece(None, "", "", tail.clone()),
            piece(None, "b", "f", two.clone()),
        ],
        vec![piece(Some(0), "a", "f", one.clone()), piece(Some(0), "b", "f", two.clone())],
        vec![
            piece(Some(7), "a", "f", head),
            piece(Some(3), "b", "f", two.clone()),
            piece(Some(7), "a", "f", tail),
        ],
        vec![piece(Some(0), "a", "f", json!({"n": 1})), piece(Some(1), "b", "f", json!({"n": 2}))],
        vec![piece(None, "", "f", one), piece(None, "", "f", two)],
    ];
    for pieces in streams {
        let response = read(CHAT, stream(pieces)).await.unwrap();
        assert_eq!(written(&response), [r#"f {"n":1}"#, r#"f {"n":2}"#]);
        assert_eq!(response.finish(), Finish::ToolCalls);
    }
}

#[tokio::test]
async fn a_plain_json_reply_is_read_and_omitted_counts_stay_absent() {
    let message = json!({"content": "Hi é", "tool_calls": [{"function": {"name": "a"}}, {"function": {"name": "a"}}]});
    let body = json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 3, "completion_tokens": 2}});
    let response = read(CHAT, Canned::new(200, format!("\u{feff}\n {body}"))).await.unwrap();
    assert_eq!(
        (response.message().text(), written(&response)),
        ("Hi é".into(), vec!["a {}".to_owned(); 2])
    );
    assert_eq!(response.usage(), handloop::Usage::new(3, 2));
}

#[tokio::test]
async fn a_stream_cut_inside_a_call_runs_nothing() {
    let whole = calls("a", "boom", json!({"path": "x"})).chunks.remove(0);
    for end in 0..=whole.len() {
        for then in [Then::End, Then::Drop] {
            let server = Server::start([Canned {
                status: 200,
                chunks: vec![whole[..end].into()],
                then,
                ..Canned::default()
            }])
            .await;
            let boom = tool_fn("boom", "Must not run.", async |_: Value| Ok("ran".into()));
            let agent = Loop::builder(server.builder(CHAT).retries(0).build().unwrap())
                .tool(boom)
                .build()
                .unwrap();
            let error = agent.prompt("Go.").await.unwrap_err();
            assert_eq!(
                error.model_error().unwrap().kind(),
                ModelErrorKind::Network,
                "{end}: {error}"
            );
            assert_eq!(error.into_run().unwrap().replies().count(), 0);
        }
    }
}

#[tokio::test]
async fn a_request_has_the_protocols_shape() {
    let server = Server::start([calls("call_1", "see", json!({})), says("A cat.")]).await;
    let see = tool_fn("see", "Sees.", async |()| Ok(ToolOutput::image("image/png", [0; 3])));
    let settings =
        Settings::new().with_temperature(0.5).with_max_output_tokens(99).with_effort(Effort::Low);
    let agent =
        Loop::builder(server.model(CHAT)).instructions("Help.").tool(see).settings(settings);
    agent.build().unwrap().prompt("Look.").await.unwrap();

    let seen = server.seen().remove(1);
    assert_mentions(
        &seen.head,
        &["POST /v1/chat/completions ", &format!("authorization: Bearer {KEY}")],
    );
    let parameters = json!({"type": "object", "properties": {}, "additionalProperties": false});
    let expected = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true},
        "temperature": 0.5, "max_tokens": 99, "reasoning_effort": "low",
        "tools": [{"type": "function", "function": {"name": "see", "description": "Sees.", "parameters": parameters}}],
        "messages": [
            {"role": "system", "content": "Help."},
            {"role": "user", "content": "Look."},
            {"role": "assistant", "content": null, "tool_calls": [
                {"type": "function", "id": "call_1", "function": {"name": "see", "arguments": "{}"}},
            ]},
            {"role": "tool", "tool_call_id": "call_1", "content": "The output is the attached file."},
            {"role": "user", "content": [
                {"type": "text", "text": "Attached by `see` (call call_1):"},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
            ]},
        ],
    });
    assert_eq!(seen.body, expected);
}

#[tokio::test]
async fn cached_messages_follow_a_history_that_a_hook_changes() {
    let replies =
        (0..9).map(|n| calls(&format!("id{n}"), "echo", json!({"n": n, "pad": "x".repeat(9000)})));
    let server = Server::start(replies.chain([says("Done.")])).await;
    let agent =
        Loop::builder(server.model(CHAT)).tool(echo()).prepare_step(|step| match step.number() {
            6 => step.set_messages(step.messages()[..3].to_vec()),
            8 => step.set_messages([Message::user("Other.")]),
            _ => {}
        });
    agent.build().unwrap().prompt("Go.").await.unwrap();

    let sent: Vec<_> = server
        .seen()
        .iter()
        .map(|seen| seen.body["messages"].as_array().unwrap().clone())
        .collect();
    assert_eq!(sent.iter().map(Vec::len).collect::<Vec<_>>(), [1, 3, 5, 7, 9, 3, 13, 1, 17, 19]);
    assert!(sent.iter().enumerate().all(|(at, messages)| at == 7 || sent[9].starts_with(messages)));
}

#[tokio::test]
async fn presets_bend_to_their_servers() {
    let thinking =
        json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]});
    let call = json!({"tool_calls": [{"id": "call_long_id", "function": {"name": "echo", "arguments": "{}"}, "extra_content": {"sig": "S"}}]});
    let second_request = async |spec: &str, first: Vec<Value>| {
        let server = Server::start([stream(first), says("Done.")]).await;
        let settings = Settings::new().with_max_output_tokens(9).with_seed(1);
        let agent = Loop::builder(server.model(spec)).tool(echo()).settings(settings).max_steps(2);
        agent.build().unwrap().prompt("Go.").await.unwrap();
        server.seen().remove(1)
    };

    let mistral = second_request("mistral:m", vec![thinking, call.clone()]).await.body;
    assert_eq!((&mistral["random_seed"], &mistral["stream_options"]), (&json!(1), &Value::Null));
    assert_eq!(mistral["messages"][1]["content"][0]["thinking"][0]["text"], "Hmm.");
    assert_eq!(mistral["messages"][2]["tool_call_id"], "c00000001");
    assert_eq!(mistral["messages"][3]["role"], "assistant");

    let deepseek = second_request("deepseek:m", vec![call.clone()]).await.body;
    assert_eq!(
        (&deepseek["messages"][1]["reasoning_content"], &deepseek["tool_choice"]),
        (&json!(""), &json!("none"))
    );
    assert_eq!(deepseek["messages"][1]["tool_calls"][0]["extra_content"]["sig"], "S");

    let azure = second_request("azure:m", vec![json!({"reasoning_content": "Hmm."}), call]).await;
    assert_mentions(&azure.head, &[&format!("api-key: {KEY}")]);
    assert_eq!(
        (&azure.body["max_completion_tokens"], &azure.body["messages"][1]["reasoning_content"]),
        (&json!(9), &json!("Hmm."))
    );
}

#[tokio::test]
async fn an_aborted_reply_fails_and_half_a_surrogate_pair_loses_nothing_else() {
    let aborted = Canned::events([
        r#"{"choices": [{"delta": {"content": "Par"}, "finish_reason": "abort"}]}"#,
    ]);
    assert_eq!(read(CHAT, aborted).await.unwrap_err().kind(), ModelErrorKind::Server);
    let broken = Canned::new(200, r#"{"choices": [{"message": {"content": "ok \ud83d then"}}]}"#);
    assert_mentions(read(CHAT, broken).await.unwrap().message().text(), &["ok ", " then"]);
}

#[tokio::test]
async fn a_call_that_groq_refuses_is_told_to_the_model() {
    let refusal = json!({"error": {"message": "Failed to call a function.", "code": "tool_use_failed", "failed_generation": "<function=echo>{\"n\": </function>"}});
    for reply in [Canned::new(400, &refusal), Canned::events([&refusal])] {
        let server = Server::start([reply, says("Done.")]).await;
        let agent = Loop::builder(server.model("groq:m")).tool(echo()).build().unwrap();
        let run = agent.prompt("Go.").await.unwrap();
        assert_eq!(run.answer(), Some("Done."));
        let messages = server.seen()[1].body["messages"].as_array().unwrap().clone();
        assert_ne!(messages.last().unwrap()["content"], "Go.");
    }
}

#[tokio::test]
async fn claude_is_cached_behind_an_alias_of_openrouter() {
    let server = Server::start([says("Hi.")]).await;
    ask(&server.model("openrouter:~anthropic/claude-opus-latest")).await.unwrap();
    assert_eq!(server.seen()[0].body["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn every_array_in_a_schema_has_items_and_a_constant_is_left_alone() {
    let schema = |list: Value, anything: Value| {
        let fields = json!({"rows": {"type": "array", "items": list}, "maybe": {"anyOf": [list]}, "any": anything, "fixed": {"const": {"type": "array"}}});
        json!({"type": "object", "properties": fields, "$defs": {"list": list}})
    };
    let server = Server::start([says("Hi.")]).await;
    let tool = echo().with_schema(schema(json!({"type": "array"}), json!(true)));
    Loop::builder(server.model(CHAT)).tool(tool).build().unwrap().prompt("Go.").await.unwrap();
    assert_eq!(
        server.seen()[0].body["tools"][0]["function"]["parameters"],
        schema(json!({"type": "array", "items": {}}), json!({}))
    );
}
