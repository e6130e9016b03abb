use futures::StreamExt;
use handloop::{
    AnyTool, Budget, Effect, Event, Hold, Loop, LoopBuilder, Permission, Response, Run, Status,
    Stop, Usage, WithContext, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn delegating() -> Response {
    Response::call("helper", r#"{"task": "Help."}"#)
}

fn helper(builder: LoopBuilder) -> AnyTool {
    builder.build().unwrap().into_tool("helper", "Helps.")
}

/// A loop that hands its task to `below`.
fn above(below: LoopBuilder) -> LoopBuilder {
    Loop::builder(ByStep(vec![delegating()])).tool(helper(below))
}

#[tokio::test]
async fn a_sub_agent_has_its_own_context_and_its_usage_and_events_are_the_parents() {
    let model = busy(1).response(Response::text("Found it.").with_usage(Usage::new(70, 7)));
    assert_eq!(helper(agent(&model)).options().effect(), Effect::Read);
    let mut run = Run::new("Go.");
    let events = run.events();
    above(agent(&model)).build().unwrap().run(&mut run).await.unwrap();

    assert_eq!(
        (results(&run)[0].text(), run.messages().len(), run.usage()),
        ("Found it.", 4, Usage::new(70, 7))
    );
    assert_eq!(model.requests()[0].messages, ["Help.".into()]);
    assert_eq!(run.sub_run("c00000001").unwrap().answer(), Some("Found it."));
    let is_nested_call = |event: &Event| matches!(event, Event::Nested { event, .. } if matches!(**event, Event::CallStarted(_)));
    assert!(events.collect::<Vec<_>>().await.iter().any(is_nested_call));
}

#[tokio::test]
async fn the_parents_budgets_bound_it() {
    let run = finish(above(agent(&busy(30))).budget(Budget::new().with_calls(4))).await;
    assert_eq!((stop(&run), run.answer()), (Stop::CallBudget, Some("Done.")));
    assert_eq!(
        statuses(&run.sub_run("c00000001").unwrap()),
        [Status::Ok, Status::Ok, Status::Ok, Status::Skipped]
    );

    let run = finish(above(agent(&busy(30))).budget(Budget::new().with_tokens(1500))).await;
    assert_eq!(
        (stop(&run.sub_run("c00000001").unwrap()), run.answer()),
        (Stop::TokenBudget, Some("Done."))
    );
}

#[tokio::test]
async fn the_parents_policy_reaches_every_level_and_a_pause_there_is_the_parents() {
    let log = Log::default();
    let deepest = Loop::builder(ByStep(vec![calls(&["pay", "wipe", "pay"])]))
        .tools([log.tool("pay"), log.tool("wipe")]);
    let agent = above(above(deepest.before_tool(|_| Permission::Allow))).before_tool(|call| {
        match call.name() {
            "pay" => Permission::Ask(String::new()),
            "wipe" => Permission::Deny("Never.".into()),
            _ => Permission::Allow,
        }
    });
    let agent = agent.build().unwrap();
    let paused = agent.prompt("Go.").await.unwrap();
    let mut run: Run = serde_json::from_str(&serde_json::to_string(&paused).unwrap()).unwrap();
    let held: Vec<_> = run.held().collect();
    assert_eq!(
        (held.len(), held[0].call().name(), held[0].hold(), log.entries().len()),
        (2, "pay", Hold::Approval, 0)
    );

    run.approve(held[0].id()).unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Paused);
    run.deny(held[1].id(), "Once is enough.").unwrap();
    assert_eq!(
        (agent.run(&mut run).await.unwrap().answer(), log.entries().len()),
        (Some("Done."), 1)
    );
    let deepest = run.sub_run("c00000001").and_then(|child| child.sub_run("c00000001")).unwrap();
    assert_eq!(statuses(&deepest), [Status::Ok, Status::Denied, Status::Denied]);
}

#[tokio::test]
async fn depth_is_limited_and_a_failed_model_is_a_result() {
    let model = ScriptedModel::new();
    let run = finish(above(above(agent(&model))).max_depth(1)).await;
    assert_mentions(results(&run.sub_run("c00000001").unwrap())[0].text(), &["as deep as"]);
    assert!(model.requests().is_empty());
    assert_mentions(results(&finish(above(agent(&model))).await)[0].text(), &["gave no answer"]);
}

#[tokio::test]
async fn a_cancel_reaches_its_tools() {
    let (send, mut receive) = tokio::sync::mpsc::unbounded_channel();
    let wait = tool_fn("wait", "Waits.", move |WithContext((), context)| {
        send.send(context).unwrap();
        std::future::pending()
    });
    let (agent, mut run) = (
        above(Loop::builder(ByStep(vec![calls(&["wait"])])).tool(wait)).build().unwrap(),
        Run::new("Go."),
    );
    let handle = run.handle();
    let cancel = async {
        let context = receive.recv().await.unwrap();
        handle.cancel();
        context.cancelled().await;
    };
    assert_eq!(tokio::join!(agent.run(&mut run), cancel).0.unwrap().stop(), Stop::Cancelled);
    assert_eq!(statuses(&run), [Status::Interrupted]);
}

#[tokio::test]
async fn any_tool_can_suspend_its_call() {
    let ask = tool_fn("ask", "Asks a person.", async |WithContext((), context): WithContext<()>| {
        Err(context.suspend())
    });
    let agent = Loop::builder(ByStep(vec![calls(&["ask"])])).tool(ask).build().unwrap();
    let mut run = agent.prompt("Go.").await.unwrap();
    let held = run.held().next().unwrap();
    run.supply(held.id(), "Blue.").unwrap();
    agent.run(&mut run).await.unwrap();
    assert_eq!((held.hold(), results(&run)[0].text()), (Hold::Suspended, "Blue."));
}

/// A loop whose tool runs a sub-agent the first time, and suspends each time. Payments need approval.
fn wrapping(effect: Effect, replies: Vec<Response>, log: &Log) -> Loop {
    let (inner, log) = (helper(Loop::builder(ByStep(replies)).tool(never("pay"))), log.clone());
    let wrapper = tool_fn("wrapper", "Wraps.", move |WithContext((), context): WithContext<()>| {
        log.push("ran");
        let (inner, runs) = (inner.clone(), log.entries().len());
        async move {
            match runs {
                1 => {
                    _ = inner.call_with(handloop::json!({"task": "Help."}), context.clone()).await?
                }
                2 => {}
                _ => return Ok("Too often.".into()),
            }
            Err(context.suspend())
        }
    });
    let asks = |call: &mut handloop::BeforeTool<'_>| {
        if call.name() == "pay" { Permission::Ask(String::new()) } else { Permission::Allow }
    };
    let builder = Loop::builder(ByStep(vec![calls(&["wrapper"])])).before_tool(asks);
    builder.tool(wrapper.with_effect(effect)).build().unwrap()
}

fn waiting(run: &Run) -> Vec<(String, Hold)> {
    run.held().map(|held| (held.call().name().into(), held.hold())).collect()
}

#[tokio::test]
async fn a_tool_that_suspends_after_its_sub_agent_has_answered_waits() {
    for effect in [Effect::Read, Effect::Write] {
        let log = Log::default();
        let run = wrapping(effect, vec![], &log).prompt("Go.").await.unwrap();
        assert_eq!((run.held().count(), log.entries().len()), (1, 1));
    }
}

#[tokio::test]
async fn a_decision_inside_runs_a_wrapping_read_again_once_and_a_write_never() {
    for (effect, runs) in [(Effect::Read, 2), (Effect::Write, 1)] {
        let log = Log::default();
        let agent = wrapping(effect, vec![calls(&["pay"])], &log);
        let mut run = agent.prompt("Go.").await.unwrap();
        assert_eq!(waiting(&run), [("pay".into(), Hold::Approval)]);
        run.approve("c00000001/c00000001").unwrap();
        agent.run(&mut run).await.unwrap();
        assert_eq!(
            (waiting(&run), log.entries().len()),
            (vec![("wrapper".into(), Hold::Suspended)], runs)
        );
    }
}

#[tokio::test]
async fn an_interrupted_write_is_decided_before_the_calls_inside_it() {
    let agent = wrapping(Effect::Write, vec![calls(&["pay"])], &Log::default());
    let mut run = crashed_after(&agent.prompt("Go.").await.unwrap(), "/nested/record/held");
    agent.run(&mut run).await.unwrap();
    assert_eq!(waiting(&run), [("wrapper".into(), Hold::Interrupted)]);
}

#[tokio::test]
async fn it_leaves_the_calls_after_it_their_part_of_the_budget() {
    let (log, model) = (
        Log::default(),
        (0..9)
            .fold(ScriptedModel::new(), |model, n| model.call("pay", handloop::json!({ "n": n }))),
    );
    let parts = [delegating().message().parts(), calls(&["pay", "pay"]).message().parts()].concat();
    let parent = Loop::builder(ByStep(vec![Response::new(parts)]))
        .tool(helper(Loop::builder(model).tool(log.tool("pay"))));
    finish(parent.tool(log.tool("pay")).budget(Budget::new().with_calls(4))).await;
    assert_eq!(log.entries().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn its_time_before_a_pause_counts() {
    let slow = Loop::builder(ByStep(vec![calls(&["wait"]), calls(&["pay"])]))
        .tools([never("wait"), never("pay")]);
    let asks = |call: &mut handloop::BeforeTool<'_>| {
        if call.name() == "pay" { Permission::Ask(String::new()) } else { Permission::Allow }
    };
    assert_eq!(finish(above(slow).before_tool(asks)).await.elapsed().as_secs(), 120);
}

#[tokio::test]
async fn the_parents_redaction_reaches_every_level() {
    let secret = tool_fn("secret", "Tells.", async |()| Ok("hunter2".into()));
    let model = ScriptedModel::new().call("secret", "{}").text("Done.");
    let agent = above(above(Loop::builder(model.clone()).tool(secret)))
        .after_tool(|call| call.set_text(call.output().as_text().replace("hunter2", "***")));
    let run = finish(agent).await;
    assert_eq!(model.requests()[1].last_results()[0].text(), "***");
    assert!(!serde_json::to_string(&run).unwrap().contains("hunter2"));
}
