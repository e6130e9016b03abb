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
        Permission::AskBecause(format!("Deletes {} rows.", rows.load(SeqCst) * copies))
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
