use handloop::{
    ErrorKind, Message, Role, Run, Status, ToolCall, ToolOutput, ToolResult, Value, json,
    testing::ScriptedModel, tool_fn,
};

use crate::support::*;

#[tokio::test]
async fn a_run_comes_back_whole_from_its_serialised_form() {
    let deep = (0..120).fold(json!(1.5), |inner, _| json!([inner]));
    let tool = tool_fn("t", "T.", move |()| {
        std::future::ready(Ok(ToolOutput::text("nul \0").with_data(deep.clone())))
    });
    let run = finish(agent(&busy(1).call("t", "{}").text("Done.")).tool(tool)).await;
    let loaded: Run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
    assert_eq!(
        (loaded.records(), loaded.messages(), loaded.id()),
        (run.records(), run.messages(), run.id())
    );
    assert_eq!(loaded.answer(), Some("Done."));
}

#[tokio::test]
async fn damaged_or_newer_records_are_refused_by_number() {
    let stored = serde_json::to_value(finish(agent(&busy(1).text("Done."))).await).unwrap();
    type Damage = fn(&mut Vec<Value>);
    let damages: [(Damage, &str); 4] = [
        (|records| records[0]["created"]["version"] = 99.into(), "format version 99"),
        (|records| _ = records.remove(0), "record 1"),
        (|records| _ = records.remove(2), "record 3"),
        (|records| _ = records.remove(5), "record 6"),
    ];
    for (damage, expected) in damages {
        let mut records = stored.as_array().unwrap().clone();
        damage(&mut records);
        assert_mentions(
            &serde_json::from_value::<Run>(records.into()).unwrap_err().to_string(),
            &[expected],
        );
    }
}

#[tokio::test]
async fn an_imported_call_without_a_result_is_told_so_and_never_runs() {
    let log = Log::default();
    let [a, b] = ["x", "y"].map(|id| ToolCall::new("pay", "{}").with_provider_id(id));
    let result = Message::new(Role::Tool, [ToolResult::new(&b, Status::Ok, "paid")]);
    let mut run = Run::from_messages([
        Message::user("Pay."),
        Message::new(Role::Assistant, [a, b]),
        result.clone(),
    ])
    .unwrap();
    let model = ScriptedModel::new().call("echo", "{}").text("Done.");
    agent(&model).tool(log.tool("pay")).build().unwrap().run(&mut run).await.unwrap();

    assert_eq!(
        (statuses(&run), log.entries().len()),
        (vec![Status::Interrupted, Status::Ok, Status::Ok], 0)
    );
    assert_mentions(results(&run)[0].text(), &["unknown"]);
    assert_sendable(run.messages());
    assert_eq!(
        Run::from_messages([Message::user("Hi."), result]).unwrap_err().kind(),
        ErrorKind::History
    );
}

#[test]
fn no_prompt_can_make_the_history_invalid() {
    for prompt in [Message::user(" "), calls(&["echo"]).message().clone()] {
        let run = Run::new(prompt);
        assert_sendable(run.messages());
        assert!(!run.messages()[0].text().trim().is_empty());
    }
}

#[tokio::test]
async fn a_record_that_cannot_follow_the_others_is_refused() {
    let model = ScriptedModel::new().response(calls(&["echo", "echo"])).text("Done.");
    let records = stored(&finish(agent(&model)).await);
    let find =
        |kind: &str| records.iter().rfind(|record| record.get(kind).is_some()).unwrap().clone();
    let (start, open) = (&records[..2], &records[..3]);
    let with_second_part = |part: Value| {
        let mut reply = records[2].clone();
        reply["replied"]["message"]["parts"][1] = part;
        reply
    };
    let first_call = records[2]["replied"]["message"]["parts"][0].clone();
    let result = json!({"content": {"tool_result": find("finished")["finished"]["result"]}});
    let nested = |record: &Value| json!({"nested": {"call": "c00000001", "record": record}});
    let mut second_finished = find("finished");
    second_finished["finished"]["result"]["call_id"] = "c00000002".into();
    let splitting = json!({"compacted": {
        "pieces": [{"kept": [0, 2]}], "usage": {}, "before_tokens": 9, "after_tokens": 9,
    }});

    for (before, more, expected) in [
        (start, vec![json!({"delivered": {"index": 0}})], "no such message"),
        (start, vec![with_second_part(first_call)], "two calls with one id"),
        (start, vec![with_second_part(result)], "holds a result"),
        (open, vec![nested(&records[1])], "has not begun"),
        (open, vec![nested(&records[0]); 2], "only once"),
        (open, vec![second_finished; 2], "not open"),
        (&records[..], vec![splitting], "no valid history"),
    ] {
        assert_mentions(&load(&[before, &more].concat()).unwrap_err().to_string(), &[expected]);
    }
}
