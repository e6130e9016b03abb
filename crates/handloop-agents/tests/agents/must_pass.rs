use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use handloop::{
    AnyTool, Budget, Effect, Loop, LoopBuilder, Message, Model, Run, Stop, ToolCall, ToolError,
    testing::ScriptedModel, tool_fn,
};
use handloop_agents::MustPass;

use crate::support::*;

fn write(name: &str) -> AnyTool {
    tool_fn(name, "Does it.", async |()| Ok("done".into()))
}

/// A step that ends in a full stop is an answer, and any other a call. "Done." comes last.
fn script(steps: &[&str]) -> ScriptedModel {
    let add = |model: ScriptedModel, step: &&str| {
        if step.ends_with('.') { model.text(*step) } else { model.call(step, "{}") }
    };
    steps.iter().fold(ScriptedModel::new(), add).text("Done.")
}

async fn finish(builder: LoopBuilder) -> Run {
    builder.build().unwrap().prompt("Go.").await.unwrap()
}

fn rejection(run: &Run) -> &str {
    run.outcome().unwrap().rejection().unwrap().reason()
}

/// `test` fails until `mend` has run, and `fiddle` changes something else.
fn workshop(model: impl Model) -> LoopBuilder {
    let is_mended = Arc::new(AtomicBool::new(false));
    let mended = is_mended.clone();
    let mend = tool_fn("mend", "Mends.", async move |()| {
        mended.store(true, Relaxed);
        Ok("mended".into())
    });
    let test = tool_fn("test", "Tests.", async move |()| {
        if is_mended.load(Relaxed) { Ok("passed".into()) } else { Err(ToolError::new("1 != 2")) }
    });
    let tools: [AnyTool; 4] =
        [mend, test, write("echo").with_effect(Effect::Read), write("fiddle")];
    Loop::builder(model).tools(tools).hooks(MustPass::new(|_| Some(ToolCall::new("test", "{ }"))))
}

fn called(run: &Run) -> Vec<&str> {
    run.turn_calls().map(|(call, _)| call.name()).collect()
}

#[tokio::test]
async fn the_command_runs_after_the_last_change_and_only_if_its_result_is_not_known() {
    for (steps, expected) in [
        (&["echo"][..], &["echo"][..]),
        (&["mend"], &["mend", "test"]),
        (&["mend", "test", "echo"], &["mend", "test", "echo"]),
        (&["mend", "test", "fiddle"], &["mend", "test", "fiddle", "test"]),
        (&["fiddle", "Fixed.", "mend"], &["fiddle", "test", "mend", "test"]),
        (&["test", "Fixed.", "mend"], &["test", "mend", "test"]),
    ] {
        let run = finish(workshop(script(steps))).await;
        assert_eq!((called(&run), run.answer()), (expected.to_vec(), Some("Done.")), "{steps:?}");
    }
}

#[tokio::test]
async fn the_model_reads_a_failure_and_never_a_pass() {
    let run = finish(workshop(script(&["fiddle", "Fixed.", "mend"]))).await;
    assert_mentions(&run.messages()[4].text(), &["still fails", "1 != 2"]);
    assert!(run.messages().iter().flat_map(Message::results).all(|result| result.name() != "test"));
}

#[tokio::test]
async fn the_command_is_approved_like_any_other_and_a_denied_one_leaves_the_answer_unchecked() {
    for is_approved in [true, false] {
        let agent = workshop(script(&["mend"])).ask_before_changes().build().unwrap();
        let mut run = agent.prompt("Go.").await.unwrap();
        run.approve("c00000001").unwrap();
        assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Paused);
        let mut run = Run::from_records(run.records().to_vec()).unwrap();
        let held = run.held().next().unwrap();
        assert_eq!((held.call().name(), run.answer()), ("test", None));
        if is_approved { run.approve(held.id()) } else { run.deny(held.id(), "Not now.") }.unwrap();
        agent.run(&mut run).await.unwrap();
        if is_approved {
            assert_eq!(run.answer(), Some("Done."));
        } else {
            assert_eq!((run.outcome().unwrap().stop(), run.replies().count()), (Stop::Rejected, 2));
            assert_mentions(rejection(&run), &["could not be checked", "Not now."]);
        }
    }
}

#[tokio::test]
async fn the_command_counts_against_the_budget_of_calls() {
    let budget = Budget::new().with_calls(1);
    let run = finish(workshop(script(&["mend"])).budget(budget)).await;
    assert_eq!((run.outcome().unwrap().stop(), run.answer()), (Stop::CallBudget, None));
    assert_mentions(rejection(&run), &["could not be checked"]);
}

#[tokio::test]
async fn a_change_counts_after_a_handoff_to_an_agent_with_neither_tool() {
    let clerk = Loop::builder(script(&["test"])).build().unwrap();
    let coder =
        workshop(script(&["mend", "transfer_to_clerk"])).handoff("clerk", "Reports.", clerk);
    let run = finish(coder).await;
    let tests = run.turn_calls().filter(|(call, _)| call.name() == "test");
    // The clerk's own call is refused, and the check's runs.
    let passed: Vec<_> = tests.map(|(_, result)| result.text() == "passed").collect();
    assert_eq!((passed, run.answer()), (vec![false, true], Some("Done.")));
}

#[tokio::test]
async fn a_change_counts_after_its_source_has_dropped_the_tool() {
    let is_gone = Arc::new(AtomicBool::new(false));
    let has_run = is_gone.clone();
    let once = tool_fn("once", "Changes.", async move |()| {
        has_run.store(true, Relaxed);
        Ok("done".into())
    });
    let source = move || Vec::from_iter((!is_gone.load(Relaxed)).then(|| once.clone()));
    let run = finish(workshop(script(&["once"])).tool_source(source).answer_retries(0)).await;
    assert_eq!((called(&run), run.answer()), (vec!["once", "test"], None));
}
