use std::time::Duration;

use handloop::{
    Effect, ErrorKind, Hold, Loop, Permission, Run, Status, Stop, WithContext, json,
    testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn held(run: &Run) -> Vec<String> {
    run.held().map(|held| held.id().into()).collect()
}

#[tokio::test]
async fn asking_pauses_before_any_call_of_the_step_and_survives_storage() {
    let log = Log::default();
    let model = ScriptedModel::new().response(calls(&["look", "a", "b", "c"])).text("Done.");
    let tools =
        [log.tool("look").with_effect(Effect::Read), log.tool("a"), log.tool("b"), log.tool("c")];
    let agent =
        Loop::builder(model).tools(tools).ask_before_changes().output_budget(500).build().unwrap();
    let mut run = Run::new("Go.");
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Paused);
    assert_sendable(run.messages());

    let mut run: Run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
    let ids = held(&run);
    run.approve(&ids[0]).unwrap();
    run.deny(&ids[1], "Not on Fridays.").unwrap();
    assert_eq!((agent.run(&mut run).await.unwrap().stop(), log.entries().len()), (Stop::Paused, 0));
    run.supply(&ids[2], "x".repeat(9000)).unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));

    assert_eq!(
        log.entries().iter().map(|entry| entry["name"].clone()).collect::<Vec<_>>(),
        ["look", "a"]
    );
    assert_eq!(statuses(&run), [Status::Ok, Status::Ok, Status::Denied, Status::Ok]);
    assert_mentions(results(&run)[2].text(), &["Not on Fridays."]);
    assert!((400..=500).contains(&results(&run)[3].text().len()));
}

#[tokio::test]
async fn a_decision_is_bound_to_one_stored_call() {
    let log = Log::default();
    let call = || {
        handloop::Response::new([handloop::ToolCall::new("pay", "{}").with_provider_id("call_0")])
    };
    let model = ScriptedModel::new().response(call()).response(call());
    let agent = Loop::builder(model).tool(log.tool("pay")).ask_before_changes().build().unwrap();
    let mut run = agent.prompt("Go.").await.unwrap();
    let first = held(&run).remove(0);
    run.approve(&first).unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Paused);
    for id in [&first, "call_0"] {
        assert_eq!(run.approve(id).unwrap_err().kind(), ErrorKind::Decision);
    }
    assert_eq!(log.entries().len(), 1);
}

#[tokio::test]
async fn a_denial_beats_asking_and_a_new_turn_closes_held_calls() {
    let deny_b = |call: &mut handloop::BeforeTool<'_>| {
        if call.name() == "b" { Permission::Deny("No.".into()) } else { Permission::Allow }
    };
    let model = ScriptedModel::new().response(calls(&["a", "b"]));
    let agent = Loop::builder(model)
        .tools([never("a"), never("b")])
        .ask_before_changes()
        .before_tool(deny_b);
    let mut run = finish(agent).await;
    assert_eq!(held(&run).len(), 1);
    run.push("Never mind.");
    assert_eq!(statuses(&run), [Status::Skipped, Status::Denied]);
}

#[tokio::test(start_paused = true)]
async fn after_a_dropped_future_a_write_waits_and_anything_else_runs_again_with_its_key() {
    for effect in [Effect::Read, Effect::Idempotent, Effect::Write] {
        let log = Log::default();
        let keys = log.clone();
        let slow = tool_fn("slow", "Waits.", move |WithContext((), context): WithContext<()>| {
            keys.push(context.idempotency_key());
            async {
                tokio::time::sleep(Duration::from_secs(5)).await;
                Ok("done".into())
            }
        });
        let model = ScriptedModel::new().call("slow", "{}").text("Done.");
        let agent = Loop::builder(model).tool(slow.with_effect(effect)).build().unwrap();
        let mut run = Run::new("Go.");
        tokio::time::timeout(Duration::from_secs(1), agent.run(&mut run)).await.unwrap_err();

        let outcome = agent.run(&mut run).await.unwrap();
        if effect == Effect::Write {
            assert_eq!(
                (outcome.stop(), run.held().next().unwrap().hold(), log.entries().len()),
                (Stop::Paused, Hold::Interrupted, 1)
            );
            run.deny(&held(&run)[0], "Check first.").unwrap();
            assert_eq!(statuses(&run), [Status::Interrupted]);
        } else {
            assert_eq!((outcome.stop(), &log.entries()[0]), (Stop::Answered, &log.entries()[1]));
        }
    }
}

fn refunds(log: &Log) -> Loop {
    let schema = json!({"type": "object", "properties": {"euros": {"type": "integer"}}, "required": ["euros"]});
    let model = ScriptedModel::new().call("refund", json!({"euros": 80})).text("Done.");
    let limit = |call: &mut handloop::BeforeTool<'_>| match call.arguments()["euros"].as_u64() {
        Some(..100) => Permission::Ask("It is money.".into()),
        _ => Permission::Deny("Too much.".into()),
    };
    Loop::builder(model)
        .tool(log.tool("refund").with_schema(schema))
        .before_tool(limit)
        .ask_before_changes()
        .before_tool(|_| Permission::Ask("It is Friday.".into()))
        .build()
        .unwrap()
}

#[tokio::test]
async fn changed_arguments_are_validated_and_run_and_the_model_is_told() {
    let log = Log::default();
    let agent = refunds(&log);
    let mut run = reloaded(&agent.prompt("Go.").await.unwrap());
    let call = run.held().next().unwrap();
    assert_eq!(call.reason(), Some("It is money.\nIt is Friday."));
    assert_eq!(serde_json::from_value::<handloop::HeldCall>(json!(call)).unwrap(), call);
    assert_eq!(run.approve_with(call.id(), json!(20)).unwrap_err().kind(), ErrorKind::Decision);

    run.approve_with(call.id(), json!({"euros": "some"})).unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Paused);
    let again = run.held().next().unwrap();
    assert_mentions(again.reason().unwrap(), &["euros"]);
    assert_eq!(again.call(), call.call());

    run.approve_with(call.id(), json!({"euros": 20})).unwrap();
    let mut run = reloaded(&run);
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    assert_eq!(log.entries(), [json!({"name": "refund", "arguments": {"euros": 20}})]);
    assert_mentions(results(&run)[0].text(), &[r#"{"euros":20}"#, "done"]);
    assert_eq!(run.turn_calls().next().unwrap().0.arguments(), r#"{"euros":20}"#);
}

#[tokio::test]
async fn changed_arguments_do_not_get_past_the_hooks() {
    let log = Log::default();
    let agent = refunds(&log);
    let mut run = agent.prompt("Go.").await.unwrap();
    run.approve_with(&held(&run)[0], json!({"euros": 900})).unwrap();
    agent.run(&mut run).await.unwrap();
    assert_eq!((statuses(&run), log.entries().len()), (vec![Status::Denied], 0));
}

#[tokio::test]
async fn a_late_approval_meets_the_policy_of_its_day() {
    struct Frozen;
    let log = Log::default();
    let model = ByStep(vec![calls(&["small", "large"])]);
    let agent = Loop::builder(model).tools([log.tool("small"), log.tool("large")]).before_tool(
        |call| match (call.value::<Frozen>(), call.name()) {
            (Some(_), _) => Permission::Deny(format!("Frozen; approved: {}.", call.is_approved())),
            (None, "large") => Permission::Ask(String::new()),
            (None, _) => Permission::Allow,
        },
    );
    let agent = agent.build().unwrap();
    let paused = agent.prompt("Go.").await.unwrap();
    for is_approved in [true, false] {
        let (mut run, id) = (reloaded(&paused), &held(&paused)[0]);
        if is_approved { run.approve(id) } else { run.deny(id, "No.") }.unwrap();
        run.set_value(Frozen);
        agent.run(&mut run).await.unwrap();
        assert_eq!((statuses(&run), log.entries().len()), (vec![Status::Denied; 2], 0));
        assert_mentions(results(&run)[0].text(), &["approved: false"]);
        assert_eq!(results(&run)[1].text().contains("approved: true"), is_approved);
    }
}
