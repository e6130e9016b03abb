//! What sloppy models do, and how the run goes on.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use handloop::{
    Content, Effect, Finish, Loop, NoticeKind, Part, Response, Status, Stop, ToolCall, ToolChoice,
    ToolError, ToolOutput, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn repeating(responses: &[Response], times: usize) -> ScriptedModel {
    responses
        .iter()
        .cycle()
        .take(times)
        .cloned()
        .fold(ScriptedModel::new(), ScriptedModel::response)
}

#[tokio::test]
async fn reused_missing_and_imitated_ids_all_run_under_ids_of_their_own() {
    let call =
        |id: &str, n: u8| ToolCall::new("echo", json!({ "n": n }).to_string()).with_provider_id(id);
    let model = ScriptedModel::new()
        .response(Response::new([call("call_0", 1), call("call_0", 2), call("", 3)]))
        .response(Response::new([call("call_0", 4), call("c00000001", 5)]))
        .text("Done.");
    assert_eq!(statuses(&finish(agent(&model)).await), [Status::Ok; 5]);
}

#[tokio::test]
async fn a_replayed_call_runs_once() {
    let call = ToolCall::new("echo", "{}").with_provider_id("a");
    let model =
        || ScriptedModel::new().response(Response::new([call.clone(), call.clone()])).text("Done.");
    let run = finish(agent(&model())).await;
    assert_eq!((results(&run).len(), run.replies().next().unwrap().duplicates()), (1, 1));
    assert_eq!(results(&finish(agent(&model()).drop_duplicates(false)).await).len(), 2);
}

#[tokio::test]
async fn a_repeated_call_is_warned_on_the_third_and_ends_after_the_fifth() {
    let failing = tool_fn("fail", "Fails.", async |()| Err(ToolError::new("No.")));
    for name in ["echo", "fail", "missing"] {
        let model = repeating(&[calls(&[name])], 5).text("I give up.");
        let run = finish(agent(&model).tool(failing.clone())).await;
        assert_eq!((stop(&run), run.answer()), (Stop::Stuck, Some("I give up.")));
        assert_eq!(
            notices(&run),
            [NoticeKind::Repetition, NoticeKind::Repetition, NoticeKind::LastStep(Stop::Stuck)]
        );
        assert_mentions(&model.requests()[3].messages.last().unwrap().text(), &["3 times"]);
        assert_eq!(model.requests()[5].tool_choice, ToolChoice::None);
    }
    let run = finish(agent(&repeating(&[calls(&["echo"])], 30)).max_repeats(None)).await;
    assert_eq!(stop(&run), Stop::StepCap);
}

#[tokio::test]
async fn of_two_calls_repeated_as_often_the_notice_names_the_same_whatever_their_hashes() {
    let other = tool_fn("other", "Is another.", async |_: handloop::Value| Ok("Same.".into()));
    for n in 0..8 {
        let both = ["echo", "other"].map(|name| ToolCall::new(name, json!({ "n": n }).to_string()));
        let model = repeating(&[Response::new(both)], 3).text("I give up.");
        finish(agent(&model).tool(other.clone())).await;
        assert_mentions(&model.requests()[3].messages.last().unwrap().text(), &["`other`"]);
    }
}

#[tokio::test]
async fn a_cycle_of_calls_is_stuck_too() {
    let cycle = [1, 2, 3].map(|n| Response::call("echo", json!({ "n": n })));
    assert_eq!(stop(&finish(agent(&repeating(&cycle, 30))).await), Stop::Stuck);
}

#[tokio::test]
async fn an_edit_and_its_undoing_are_stuck_though_the_tests_between_them_differ() {
    for is_timed in [false, true] {
        let runs = std::sync::Arc::new(AtomicU32::new(0));
        let test = tool_fn("test", "Tests.", move |()| {
            let count = runs.fetch_add(1, SeqCst);
            let milliseconds = if is_timed { count } else { 0 };
            async move { Ok(format!("Test {} failed in {milliseconds} ms.", count % 2).into()) }
        });
        let [edit, undo] = ["edit", "undo"].map(|name| Response::call("echo", json!({ name: 1 })));
        let model = repeating(&[edit, calls(&["test"]), undo, calls(&["test"])], 99);
        let run = finish(agent(&model).tool(test).max_steps(99)).await;
        assert_eq!(stop(&run), Stop::Stuck);
        assert!(run.replies().count() < 20);
    }
}

#[tokio::test]
async fn polling_and_checking_after_each_change_are_not_stuck() {
    static POLLS: AtomicU32 = AtomicU32::new(0);
    let poll =
        tool_fn("poll", "Polls.", async |()| ToolOutput::json(POLLS.fetch_add(1, SeqCst) % 2));
    let polling = repeating(&[calls(&["poll"])], 12).text("Done.");
    let editing = (0..8).fold(ScriptedModel::new(), |model, n| {
        model.call("echo", json!({ "n": n })).call("echo", "{}")
    });
    for model in [polling, editing.text("Done.")] {
        let run = finish(agent(&model).tool(poll.clone())).await;
        assert_eq!((stop(&run), notices(&run)), (Stop::Answered, vec![]));
    }
}

#[tokio::test]
async fn an_empty_reply_is_not_stored_and_is_asked_for_again_twice() {
    let reasoning = Response::new([Content::Reasoning("Hmm.".into())]);
    for empty in [
        Response::new(Vec::<Part>::new()),
        Response::text(" \n"),
        reasoning,
        Response::text("<think>Hmm.</think>"),
    ] {
        let model = repeating(std::slice::from_ref(&empty), 9);
        let run = finish(agent(&model)).await;
        assert_eq!(
            (stop(&run), run.answer(), model.requests().len()),
            (Stop::EmptyReplies, None, 3)
        );
        assert!(run.messages().iter().all(|message| message.role() == handloop::Role::User));

        let recovers = || repeating(std::slice::from_ref(&empty), 2).text("Here.");
        assert_eq!(finish(agent(&recovers())).await.answer(), Some("Here."));
        assert_eq!(stop(&finish(agent(&recovers()).empty_retries(0)).await), Stop::EmptyReplies);
    }
}

#[tokio::test]
async fn an_empty_result_says_so() {
    let quiet = tool_fn("quiet", "Quiet.", async |()| Ok("".into()));
    let run =
        finish(Loop::builder(ScriptedModel::new().call("quiet", "{}").text("Done.")).tool(quiet))
            .await;
    assert_mentions(results(&run)[0].text(), &["no output"]);
}

#[tokio::test]
async fn a_cut_off_call_never_runs_whatever_the_finish_reason() {
    let cut = r#"{"command": "rm -r build"#;
    for (arguments, reason) in [
        (cut, Finish::Truncated),
        (cut, Finish::ToolCalls),
        ("{}", Finish::Truncated),
        ("", Finish::Truncated),
    ] {
        let response =
            Response::new([ToolCall::new("echo", "{}"), ToolCall::new("echo", arguments)]);
        let run = finish(agent(
            &ScriptedModel::new().response(response.with_finish(reason)).text("Done."),
        ))
        .await;
        assert_eq!(statuses(&run), [Status::Ok, Status::Failed]);
        assert_mentions(results(&run)[1].text(), &["cut off"]);
    }
}

#[tokio::test]
async fn a_bad_call_does_not_poison_the_history() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(100), "]".repeat(100));
    let huge = json!({"a": "x".repeat(2000)}).to_string();
    let long_name = "n".repeat(500);
    let bad = [
        ("my tool", "{}"),
        ("", "{}"),
        (&long_name, "{}"),
        ("echo", "not json"),
        ("echo", "[1, 2]"),
        ("echo", &deep),
        ("echo", &huge),
    ];
    for (name, arguments) in bad {
        let run = finish(
            agent(&ScriptedModel::new().call(name, arguments).text("Done."))
                .max_argument_bytes(1000),
        )
        .await;
        assert_eq!(statuses(&run), [Status::Failed], "{name} {arguments}");
        let written = run.replies().next().unwrap().original().unwrap().calls().next().unwrap();
        assert_eq!((written.name(), written.arguments()), (name, arguments));
    }
}

#[tokio::test]
async fn a_panic_is_a_result_and_its_siblings_survive() {
    let buggy =
        tool_fn("buggy", "Panics.", async |()| panic!("index {}", 9)).with_effect(Effect::Read);
    let model = ScriptedModel::new().response(calls(&["echo", "buggy", "echo"])).text("Done.");
    let run = finish(agent(&model).tool(buggy)).await;
    assert_eq!(statuses(&run), [Status::Ok, Status::Failed, Status::Ok]);
    assert_mentions(results(&run)[1].text(), &["index 9"]);
}

#[tokio::test]
async fn any_change_in_a_steps_results_is_news() {
    type Poll = fn(u32) -> Result<ToolOutput, ToolError>;
    let polls: [(Poll, &[&str]); 3] = [
        (|n| Ok(ToolOutput::image("image/png", n.to_le_bytes())), &["poll"]),
        (|n| if n % 2 == 0 { Ok("Up.".into()) } else { Err(ToolError::new("Up.")) }, &["poll"]),
        (|n| ToolOutput::json(if n % 2 == 0 { n } else { 0 }), &["poll", "poll"]),
    ];
    for (poll, step) in polls {
        let count = std::sync::Arc::new(AtomicU32::new(0));
        let poll = tool_fn("poll", "Polls.", move |()| {
            std::future::ready(poll(count.fetch_add(1, SeqCst)))
        });
        let model = repeating(&[calls(step)], 8).text("Done.");
        assert_eq!(notices(&finish(agent(&model).tool(poll)).await), []);
    }
}

#[tokio::test]
async fn empty_replies_count_only_in_a_row() {
    let model = (0..4)
        .fold(ScriptedModel::new(), |model, n| model.text("").call("echo", json!({ "n": n })));
    assert_eq!(stop(&finish(agent(&model.text("Done."))).await), Stop::Answered);
}
