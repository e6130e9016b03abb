use std::time::Duration;

use handloop::{
    CallContext, Event, Loop, Outcome, Run, Status, Stop, WithContext, testing::ScriptedModel,
    tool_fn,
};

use crate::support::*;

async fn cancel_on(agent: &Loop, run: &mut Run, wanted: impl Fn(&Event) -> bool) -> Outcome {
    let (mut events, handle) = (run.events(), run.handle());
    let watch = async {
        while let Some(event) = events.next().await {
            if wanted(&event) {
                handle.cancel();
            }
        }
    };
    tokio::join!(agent.run(run), watch).0.unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_call_gets_a_real_an_interrupted_or_a_skipped_result() {
    let log = Log::default();
    let model = ScriptedModel::new().response(calls(&["first", "second", "third"])).text("Again.");
    let agent = Loop::builder(model).tools([log.tool("first"), never("second"), log.tool("third")]);
    let (agent, mut run) = (agent.build().unwrap(), Run::new("Go."));
    let outcome = cancel_on(
        &agent,
        &mut run,
        |event| matches!(event, Event::CallStarted(call) if call.name() == "second"),
    )
    .await;

    assert_eq!((outcome.stop(), run.elapsed()), (Stop::Cancelled, Duration::ZERO));
    assert_eq!(statuses(&run), [Status::Ok, Status::Interrupted, Status::Skipped]);
    assert_mentions(results(&run)[1].text(), &["started", "may have had effects"]);
    assert_eq!(log.entries().len(), 1);
    run.push("Go on.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Again."));
    assert_sendable(run.messages());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tool_that_blocks_its_thread_cannot_hold_up_a_cancel() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Arc::new(std::sync::Mutex::new(released));
    let block = tool_fn("block", "Blocks.", move |WithContext((), context): WithContext<()>| {
        context.progress("blocking");
        let _ = released.lock().unwrap().recv();
        async { Ok("late".into()) }
    });
    let agent =
        Loop::builder(ScriptedModel::new().call("block", "{}")).tool(block).build().unwrap();
    let mut run = Run::new("Go.");
    cancel_on(&agent, &mut run, |event| matches!(event, Event::Progress { .. })).await;
    assert_eq!(statuses(&run), [Status::Interrupted]);
    drop(release);
}

#[tokio::test]
async fn a_cancel_stops_a_model_that_never_responds() {
    let (agent, mut run) = (agent(&ScriptedModel::new().hang()).build().unwrap(), Run::new("Go."));
    let outcome =
        cancel_on(&agent, &mut run, |event| matches!(event, Event::StepStarted { .. })).await;
    assert_eq!((outcome.stop(), run.messages().len()), (Stop::Cancelled, 1));
}

#[tokio::test]
async fn a_cancel_holds_until_the_run_starts_but_not_into_a_new_turn() {
    let model = ScriptedModel::new().text("Hi.");
    let (agent, mut run) = (agent(&model).build().unwrap(), Run::new("Go."));
    run.handle().cancel();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Cancelled);
    run.handle().cancel();
    run.push("Now go.");
    assert_eq!(
        (agent.run(&mut run).await.unwrap().stop(), model.requests().len()),
        (Stop::Answered, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn work_that_a_tool_began_learns_of_a_timeout() {
    let (send, mut receive) = tokio::sync::mpsc::unbounded_channel::<CallContext>();
    let tool = tool_fn("t", "T.", move |WithContext((), context)| {
        send.send(context).unwrap();
        std::future::pending()
    });
    finish(Loop::builder(ScriptedModel::new().call("t", "{}").text("Done.")).tool(tool)).await;
    assert!(receive.recv().await.unwrap().is_cancelled());
}
