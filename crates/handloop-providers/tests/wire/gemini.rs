use handloop::{Finish, Loop, ModelErrorKind, Value, json};

use crate::server::*;

pub const GEMINI: &str = "gemini:gemini-3-flash";

fn chunk(parts: Value, reason: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]})
}

pub fn says(text: &str) -> Canned {
    Canned::events([chunk(json!([{ "text": text }]), Some("STOP"))])
}

/// Two calls without ids, of which the first is signed.
pub fn calls(n: u8) -> Canned {
    let call = |name: &str| json!({"name": name, "args": {"n": n}});
    let parts = json!([{"functionCall": call("echo"), "thoughtSignature": format!("SIGNED-gemini-{n}")}, {"functionCall": call("see")}]);
    Canned::events([chunk(parts, Some("STOP"))])
}

#[tokio::test]
async fn unsigned_text_is_joined_and_a_signature_stays_on_its_own_part() {
    let pieces = [
        json!({"text": "Hm", "thought": true}),
        json!({"text": "A"}),
        json!({"text": "B"}),
        json!({"text": "", "thoughtSignature": "S"}),
    ];
    let server =
        Server::start([Canned::events(pieces.map(|piece| chunk(json!([piece]), Some("STOP"))))])
            .await;
    let agent = Loop::builder(server.model("gemini:models/a b?c")).build().unwrap();
    let mut run = agent.prompt("Go.").await.unwrap();
    run.push("More.");
    agent.run(&mut run).await.unwrap();

    let Seen { body, head, .. } = server.seen().remove(1);
    assert_eq!(
        body["contents"][1]["parts"],
        json!([{"text": "Hm", "thought": true}, {"text": "AB"}, {"text": "", "thoughtSignature": "S"}])
    );
    assert_mentions(
        head,
        &[
            "POST /v1/models/a%20b%3Fc:streamGenerateContent?alt=sse ",
            &format!("x-goog-api-key: {KEY}"),
        ],
    );
}

#[tokio::test]
async fn after_a_malformed_call_the_model_is_asked_again() {
    let server = Server::start([
        Canned::events([chunk(
            json!([{"text": "I will edit it."}]),
            Some("MALFORMED_FUNCTION_CALL"),
        )]),
        says("Done."),
    ])
    .await;
    let run = Loop::builder(server.model(GEMINI))
        .tool(echo())
        .build()
        .unwrap()
        .prompt("Go.")
        .await
        .unwrap();
    assert_eq!(
        (run.replies().next().unwrap().finish(), run.answer()),
        (Finish::BrokenCall, Some("Done."))
    );
}

#[tokio::test]
async fn a_list_of_chunks_and_googles_errors_are_read() {
    let list =
        json!([chunk(json!([{"text": "A"}]), None), chunk(json!([{"text": "B"}]), Some("STOP"))]);
    assert_eq!(read(GEMINI, Canned::new(200, list)).await.unwrap().message().text(), "AB");
    let busy = Canned::new(
        503,
        json!({"error": {"code": 503, "message": "High demand.", "status": "UNAVAILABLE"}}),
    );
    assert_eq!(read(GEMINI, busy).await.unwrap_err().kind(), ModelErrorKind::Overloaded);
    let limited = Canned::new(
        429,
        json!({"error": {"code": 429, "message": "Quota.", "details": [{"retryDelay": "48s"}]}}),
    );
    assert_eq!(read(GEMINI, limited).await.unwrap_err().retry_after().unwrap().as_secs(), 48);
}

#[tokio::test]
async fn no_reason_for_stopping_early_passes_as_an_answer() {
    let ending = async |reason| {
        let reply = Canned::events([chunk(json!([{"text": "Half"}]), Some(reason))]);
        read(GEMINI, reply).await.map(|response| response.finish()).map_err(|error| error.kind())
    };
    assert_eq!(ending("CONTINUATION").await, Ok(Finish::Truncated));
    assert_eq!(ending("MALFORMED_RESPONSE").await, Err(ModelErrorKind::Server));
    for blocked in ["LANGUAGE", "ESCALATION", "PUP_LIMITED_DISABLED"] {
        assert_eq!(ending(blocked).await, Ok(Finish::ContentFilter));
    }
}

#[tokio::test]
async fn a_reply_with_a_continuation_token_is_asked_to_go_on_but_not_for_ever() {
    let piece = |text: &str, reason| {
        let mut piece = chunk(json!([{ "text": text }]), Some(reason));
        piece["candidates"][0]["continuationToken"] = format!("after {text}").into();
        piece["usageMetadata"] = json!({"promptTokenCount": 10, "candidatesTokenCount": 1});
        Canned::events([piece])
    };
    let server = Server::start([piece("A", "CONTINUATION"), piece("B", "STOP")]).await;
    let response = ask(&server.model(GEMINI)).await.unwrap();
    assert_eq!((&*response.message().text(), response.finish()), ("AB", Finish::Stop));
    assert_eq!((response.usage().input, response.usage().output), (Some(10), Some(2)));
    assert_eq!(server.seen()[1].body["continuationToken"], "after A");

    let endless = read(GEMINI, piece("A", "CONTINUATION")).await.unwrap();
    assert_eq!((&*endless.message().text(), endless.finish()), ("AAAAAAAA", Finish::Truncated));
}

#[tokio::test]
async fn thoughts_are_asked_for_only_where_the_model_thinks() {
    let server = Server::start([says("Hi.")]).await;
    let own = json!({"thinkingConfig": {"thinkingBudget": 0}});
    for (model, is_asked) in [
        (server.builder("gemini:gemini-3.8-flash"), true),
        (server.builder("gemini:gemini-3.8-flash").body_field("generationConfig", own), false),
        (server.builder("gemini:gemini-2.5-flash-lite"), false),
    ] {
        ask(&model.build().unwrap()).await.unwrap();
        assert_eq!(server.seen().pop().unwrap().text.contains("includeThoughts"), is_asked);
    }
}
