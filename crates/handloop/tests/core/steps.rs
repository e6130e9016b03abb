use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Wake},
};

use handloop::{
    ErrorKind, Finish, Loop, ModelError, ModelErrorKind, NoticeKind, Response, Run, Status, Stop,
    ToolChoice, Usage, testing::ScriptedModel,
};

use crate::support::*;

#[tokio::test]
async fn the_last_step_keeps_the_tools_forbids_calls_and_asks_for_the_answer() {
    let model = busy(2).text("My best guess.");
    let run = finish(agent(&model).max_steps(3)).await;
    assert_eq!((stop(&run), run.answer()), (Stop::StepCap, Some("My best guess.")));
    let requests = model.requests();
    assert_eq!(requests[1].tool_choice, ToolChoice::Auto);
    assert_eq!((&requests[2].tool_choice, requests[2].tools.len()), (&ToolChoice::None, 1));
    assert_mentions(&requests[2].messages.last().unwrap().text(), &["final answer"]);
    assert_eq!(notices(&run), [NoticeKind::LastStep(Stop::StepCap)]);
}

#[tokio::test]
async fn a_call_in_the_last_step_does_not_run() {
    let model = busy(30);
    let run = finish(agent(&model)).await;
    assert_eq!((stop(&run), run.answer(), model.requests().len()), (Stop::StepCap, None, 20));
    assert_eq!(statuses(&run)[18..], [Status::Ok, Status::Skipped]);
}

#[tokio::test]
async fn without_the_last_answer_every_step_can_call() {
    let run = finish(agent(&busy(9)).max_steps(2).last_step_answers(false)).await;
    assert_eq!((stop(&run), statuses(&run)), (Stop::StepCap, vec![Status::Ok; 2]));
}

#[tokio::test]
async fn each_turn_has_its_own_cap_and_only_appends() {
    let model = busy(1).text("One.").call("echo", "{}").text("Two.");
    let agent = agent(&model).max_steps(2).build().unwrap();
    let mut run = agent.prompt("First.").await.unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("One."));
    run.push("Second.");
    assert_eq!(run.answer(), None);
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Two."));
    for pair in model.requests().windows(2) {
        assert!(pair[1].messages.starts_with(&pair[0].messages));
    }
}

#[tokio::test]
async fn a_step_is_one_response_and_its_calls() {
    let agent = agent(&busy(1).text("Done.")).build().unwrap();
    let mut run = Run::new("Go.");
    assert_eq!(agent.step(&mut run).await.unwrap(), None);
    assert_eq!(run.messages().len(), 3);
    assert_eq!(agent.step(&mut run).await.unwrap().unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_stop_condition_ends_the_turn_after_a_step() {
    let model = busy(9);
    let run = finish(agent(&model).stop_when(|run| results(run).len() == 2)).await;
    assert_eq!((stop(&run), model.requests().len()), (Stop::Condition, 2));
}

#[tokio::test]
async fn usage_and_context_size_are_kept_for_each_step() {
    let model = ScriptedModel::new()
        .response(calls(&["echo"]).with_usage(Usage::new(100, 10)))
        .response(Response::text("Done.").with_usage(Usage::new(130, 5)));
    let run = finish(agent(&model)).await;
    assert_eq!(run.replies().map(|reply| reply.context_tokens()).collect::<Vec<_>>(), [110, 135]);
    assert_eq!(run.usage(), Usage::new(230, 15));

    let uncounted = finish(agent(&busy(1).text("Done."))).await;
    assert_eq!(uncounted.usage().input, None);
    assert!(
        uncounted
            .replies()
            .map(|reply| reply.context_tokens())
            .is_sorted_by(|a, b| 0 < *a && a < b)
    );
}

#[tokio::test]
async fn after_a_model_error_only_the_request_is_repeated() {
    let log = Log::default();
    let failure = ModelError::new(ModelErrorKind::Overloaded, "busy");
    let model = ScriptedModel::new().call("append", "{}").error(failure).text("Done.");
    let agent = agent(&model).tool(log.tool("append")).build().unwrap();
    let error = agent.prompt("Go.").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.model_error().unwrap().kind()),
        (ErrorKind::Model, ModelErrorKind::Overloaded)
    );

    let mut run = error.into_run().unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    assert_eq!((log.entries().len(), &model.requests()[1]), (1, &model.requests()[2]));
}

#[tokio::test]
async fn calls_beyond_the_limit_are_told_so() {
    let model = ScriptedModel::new().response(calls(&["echo"; 66])).text("Done.");
    let run = finish(agent(&model)).await;
    assert_eq!(statuses(&run)[63..], [Status::Ok, Status::Skipped, Status::Skipped]);
    assert_mentions(results(&run)[65].text(), &["64"]);
}

#[tokio::test]
async fn how_the_model_finished_shows_in_the_outcome() {
    for (finish_reason, expected, answer) in [
        (Finish::Truncated, Stop::Truncated, None),
        (Finish::Refused, Stop::Refused, None),
        (Finish::ContentFilter, Stop::Refused, None),
        (Finish::Unfinished, Stop::Answered, Some("More")),
    ] {
        let model = ScriptedModel::new()
            .response(Response::text("Words").with_finish(finish_reason))
            .text("More");
        let run = finish(agent(&model)).await;
        assert_eq!((stop(&run), run.answer()), (expected, answer));
    }
}

#[tokio::test]
async fn a_reply_that_was_cut_off_is_no_answer_on_any_step_or_of_any_type() {
    let cut = || ScriptedModel::new().response(Response::text("12").with_finish(Finish::Truncated));
    for builder in [agent(&cut()), agent(&cut()).max_steps(1), agent(&cut()).answer_type::<u32>()] {
        let run = reloaded(&finish(builder).await);
        let outcome = run.outcome().unwrap();
        assert_eq!((outcome.stop(), outcome.cut_off_text()), (Stop::Truncated, Some("12")));
        assert!(run.answer_as::<u32>().is_err() && handloop::json!(outcome)["answer"].is_null());
    }
    let stored = handloop::json!({"stop": "truncated", "answer": "12"});
    let old: handloop::Outcome = serde_json::from_value(stored).unwrap();
    assert_eq!((old.answer(), old.cut_off_text()), (None, Some("12")));
}

#[test]
fn a_run_can_move_between_threads() {
    fn is_send<T: Send>(_: T) {}
    let agent = agent(&ScriptedModel::new()).build().unwrap();
    is_send(agent.prompt("Go."));
    is_send(agent.run(&mut Run::new("Go.")));
}

#[tokio::test]
async fn without_tools_no_step_is_announced_as_the_last() {
    let run = finish(Loop::builder(ScriptedModel::new().text("Hi.")).max_steps(1)).await;
    assert_eq!((stop(&run), notices(&run)), (Stop::Answered, vec![]));
}

#[tokio::test]
async fn a_last_step_that_is_tried_again_is_still_the_last() {
    let model = busy(1).error(ModelError::new(ModelErrorKind::Network, "down")).text("Done.");
    let (agent, mut run) = (agent(&model).max_steps(2).build().unwrap(), Run::new("Go."));
    agent.run(&mut run).await.unwrap_err();
    agent.run(&mut run).await.unwrap();
    assert_eq!((&model.requests()[2].tool_choice, notices(&run).len()), (&ToolChoice::None, 1));
}

#[tokio::test]
async fn a_stop_condition_is_not_asked_after_a_failed_request() {
    let asked = Log::default();
    let log = asked.clone();
    let builder = agent(&busy(1)).stop_when(move |run| {
        log.push(run.records().len());
        false
    });
    let (agent, mut run) = (builder.build().unwrap(), Run::new("Go."));
    agent.step(&mut run).await.unwrap();
    let before = asked.entries().len();
    agent.step(&mut run).await.unwrap_err();
    assert_eq!(asked.entries().len(), before);
}

#[tokio::test]
async fn a_stop_condition_lets_the_steps_calls_finish() {
    let run = finish(agent(&busy(9)).stop_when(|_| true)).await;
    assert_eq!((stop(&run), statuses(&run)), (Stop::Condition, vec![Status::Ok]));
}

/// On a runtime with several threads, a task that wakes itself also rouses another thread.
#[tokio::test]
async fn a_run_does_not_wake_itself() {
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }
    let mut running = pin!(finish(agent(&busy(5).text("Done."))));
    let was_woken = Arc::new(Flag(false.into()));
    loop {
        was_woken.0.store(false, SeqCst);
        if running.as_mut().poll(&mut Context::from_waker(&was_woken.clone().into())).is_ready() {
            break;
        }
        assert!(!was_woken.0.load(SeqCst));
        tokio::task::yield_now().await;
    }
}
