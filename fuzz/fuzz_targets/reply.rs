//! Gives the loop any text, as a call's arguments and as a reply.
#![no_main]

use std::sync::LazyLock;

use handloop::{
    AnyTool, Loop, Origin, Response, Run, Status, Value, json, serde_json, testing::ScriptedModel, tool_fn,
};

const BUDGET: usize = 300;

static SAVE: LazyLock<AnyTool> = LazyLock::new(|| {
    let properties = json!({
        "text": {"type": "string"},
        "count": {"type": ["integer", "null"]},
        "mode": {"enum": ["fast", "very_slow"]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "inner": {"anyOf": [{"$ref": "#"}, {"type": "array", "items": {"$ref": "#"}}]},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["text"], "additionalProperties": false});
    tool_fn("save", "Saves.", async |_: Value| Ok("saved".into())).with_schema(schema)
});

async fn run(response: Response) -> Run {
    let model = ScriptedModel::new().response(response).text("Done.");
    let agent = Loop::builder(model).tool(SAVE.clone()).output_budget(BUDGET).build().unwrap();
    let run = agent.prompt("Go.").await.unwrap();
    assert!(run.answer().is_some_and(|answer| !answer.trim().is_empty()));
    let calls = run.messages().iter().flat_map(|message| message.calls());
    let results: Vec<_> = run.messages().iter().flat_map(|message| message.results()).collect();
    for (at, call) in calls.enumerate() {
        let arguments: Value = serde_json::from_str(call.arguments()).unwrap();
        assert!(arguments.is_object() && results[at].call_id() == call.id());
        assert!(results[at].text().len() <= BUDGET);
        assert!(results[at].status() != Status::Ok || SAVE.call(arguments).await.is_ok());
    }
    run
}

async fn check(text: &str) {
    run(Response::text(text)).await;
    run(Response::call(text, "{}")).await;
    run(Response::call("save", text)).await;

    // As a leaf of a deep call, it must not take time that grows with the depth.
    let depth = text.len() % 60;
    let opening = r#"{"text": "a", "inner": "#.repeat(depth);
    run(Response::call("save", format!("{opening}{text}{}", "}".repeat(depth)))).await;

    // As the content of a valid call it is never changed, and no prefix of that call runs.
    let valid = json!({ "text": text }).to_string();
    let whole = run(Response::call("save", &valid)).await;
    let stored = whole.messages()[1].calls().next().unwrap();
    assert_eq!((stored.arguments(), stored.origin()), (&*valid, Origin::Native));
    let end = text.bytes().map(usize::from).sum::<usize>() % valid.len();
    let cut = run(Response::call("save", &valid[..valid.floor_char_boundary(end)])).await;
    assert_ne!(cut.messages()[2].results().next().unwrap().status(), Status::Ok);
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(check(text));
});
