//! An approval holds for the reason that the person was given.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use handloop::{
    Form, Hold, Loop, Permission, Run, WithContext, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

/// Its hook counts the rows of the call's table, times its `copies`.
fn deleting(log: &Log, rows: &Arc<AtomicU64>) -> Loop {
    let (model, rows) = (ScriptedModel::new().call("delete", "{}").text("Done."), rows.clone());
    let builder = agent(&model).tool(log.tool("delete")).before_tool(move |call| {
        let copies = call.arguments()["copies"].as_u64().unwrap_or(1);
        Permission::Ask(format!("Deletes {} rows.", rows.load(SeqCst) * copies))
    });
    builder.build().unwrap()
}

async fn approve_and_run(agent: &Loop, run: &mut Run) {
    run.approve(run.held().next().unwrap().id()).unwrap();
    *run = reloaded(run);
    agent.run(run).await.unwrap();
}

#[tokio::test]
async fn a_call_is_held_again_when_its_reason_has_changed() {
    let (log, rows) = (Log::default(), Arc::new(AtomicU64::new(3)));
    let agent = deleting(&log, &rows);
    let mut run = agent.prompt("Go.").await.unwrap();
    rows.store(3000, SeqCst);
    approve_and_run(&agent, &mut run).await;
    assert_eq!(run.held().next().unwrap().reason(), Some("Deletes 3000 rows."));
    assert!(log.entries().is_empty());
    approve_and_run(&agent, &mut run).await;
    assert_eq!((log.entries().len(), run.answer()), (1, Some("Done.")));
}

#[tokio::test]
async fn it_keeps_the_arguments_that_it_was_approved_with() {
    let log = Log::default();
    let agent = deleting(&log, &Arc::new(AtomicU64::new(3)));
    let mut run = agent.prompt("Go.").await.unwrap();
    run.approve_with(run.held().next().unwrap().id(), json!({"copies": 2})).unwrap();
    agent.run(&mut run).await.unwrap();
    let held = run.held().next().unwrap();
    assert_eq!(
        (held.reason(), held.call().arguments()),
        (Some("Deletes 6 rows."), r#"{"copies":2}"#)
    );
    approve_and_run(&agent, &mut run).await;
    assert_eq!(log.entries()[0]["arguments"], json!({"copies": 2}));
    assert_eq!(run.turn_calls().next().unwrap().0.arguments(), r#"{"copies":2}"#);
}

#[tokio::test]
async fn filling_a_form_approves_nothing() {
    let book =
        tool_fn("book", "Books.", async |WithContext((), context)| match context.filled_form() {
            Some(_) => Ok("Booked.".into()),
            None => Err(context.ask(Form::new("How many?", json!({})))),
        });
    let trusting =
        agent(&ScriptedModel::new().call("book", "{}").text("Done.")).tool(book).build().unwrap();
    let mut run = trusting.prompt("Go.").await.unwrap();
    run.fill(run.held().next().unwrap().id(), json!({})).unwrap();
    let wary = trusting.to_builder().ask_before_changes().build().unwrap();
    wary.run(&mut run).await.unwrap();
    assert_eq!(run.held().next().unwrap().hold(), Hold::Approval);
    approve_and_run(&wary, &mut run).await;
    assert_eq!(results(&run)[0].text(), "Booked.");
}

#[tokio::test]
async fn a_denials_reason_is_cut_to_the_budget() {
    let reason = || "No. ".repeat(500_000);
    for permission in [Permission::Deny(reason()), Permission::Ask(String::new())] {
        let model = ScriptedModel::new().call("echo", "{}").text("Done.");
        let agent = agent(&model).before_tool(move |_| permission.clone()).build().unwrap();
        let mut run = agent.prompt("Go.").await.unwrap();
        for held in run.held() {
            run.deny(held.id(), &reason()).unwrap();
        }
        agent.run(&mut run).await.unwrap();
        assert!(model.requests()[1].last_results()[0].text().len() <= 32 << 10);
    }
    let model = ScriptedModel::new().text("One.").text("Two.");
    finish(agent(&model).check(move |_| handloop::Verdict::Reject(reason())).answer_retries(1))
        .await;
    assert!(model.requests()[1].messages[2].text().len() <= 128 << 10);
}

#[tokio::test]
async fn filling_a_form_is_no_approval_to_a_hook_that_asks_whether_there_was_one() {
    use handloop::{Form, Hold, WithContext, json, tool_fn};
    let ask =
        tool_fn("ask", "Asks.", async |WithContext((), context)| match context.filled_form() {
            Some(_) => Ok("Done.".into()),
            None => Err(context.ask(Form::new("Sure?", json!({})))),
        });
    let lax = agent(&ScriptedModel::new().call("ask", "{}")).tool(ask).build().unwrap();
    let mut run = lax.prompt("Go.").await.unwrap();
    run.fill("c00000001", json!({})).unwrap();
    let strict = lax.to_builder().before_tool(|call| match call.is_approved() {
        true => Permission::Allow,
        false => Permission::Ask(String::new()),
    });
    strict.build().unwrap().run(&mut run).await.unwrap();
    assert_eq!(run.held().next().unwrap().hold(), Hold::Approval);
}

#[tokio::test]
async fn a_call_that_was_allowed_as_a_read_does_not_run_as_a_write_without_approval() {
    use handloop::{Effect, Loop};
    for (crash, effect) in
        [("/allowed", Effect::Write), ("/started", Effect::Write), ("/started", Effect::Idempotent)]
    {
        let log = Log::default();
        let listing = |effect| {
            let tool = log.tool("sync").with_effect(effect);
            Loop::builder(ByStep(vec![calls(&["sync"])])).tool(tool).ask_before_changes()
        };
        let mut run = crashed_after(&finish(listing(Effect::Read)).await, crash);
        listing(effect).build().unwrap().run(&mut run).await.unwrap();
        assert_eq!((run.held().count(), log.entries().len()), (1, 1), "{crash}");
    }
}
