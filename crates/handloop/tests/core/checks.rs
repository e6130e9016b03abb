use handloop::{
    Answer, Budget, Halt, Hooks, Loop, NoticeKind, Response, Run, Stop, ToolCall, ToolOutput,
    Verdict, async_trait, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn says_done(answer: &Answer<'_>) -> Verdict {
    if answer.text().contains("Done") {
        Verdict::Accept
    } else {
        Verdict::Reject("Say done.".into())
    }
}

fn rejection(run: &Run) -> (&str, &str) {
    let rejection = run.outcome().unwrap().rejection().unwrap();
    (rejection.answer(), rejection.reason())
}

#[tokio::test]
async fn a_rejected_answer_goes_back_with_the_reason() {
    let model = ScriptedModel::new().text("Maybe.").text("Done.");
    let run = finish(agent(&model).check(says_done)).await;
    assert_eq!((stop(&run), run.answer()), (Stop::Answered, Some("Done.")));
    assert!(run.outcome().unwrap().rejection().is_none());
    assert_eq!(notices(&run), [NoticeKind::Rejected]);
    assert_mentions(&model.requests()[1].messages[2].text(), &["Say done."]);
}

#[tokio::test]
async fn an_answer_that_never_passes_is_not_the_answer() {
    for retries in [0, 2] {
        let model = ScriptedModel::new().text("0").text("1").text("2").text("Done.");
        let run = finish(agent(&model).check(says_done).answer_retries(retries)).await;
        assert_eq!((stop(&run), run.answer()), (Stop::Rejected, None));
        assert_eq!(rejection(&run), (&*retries.to_string(), "Say done."));
    }
}

#[tokio::test]
async fn the_answer_of_a_last_step_is_checked_and_the_limit_stays_the_reason() {
    let run = finish(agent(&busy(1).text("Maybe.")).check(says_done).max_steps(2)).await;
    assert_eq!((stop(&run), run.answer(), rejection(&run).0), (Stop::StepCap, None, "Maybe."));
    let run = finish(agent(&busy(1).text("Done.")).check(says_done).max_steps(2)).await;
    assert_eq!((stop(&run), run.answer()), (Stop::StepCap, Some("Done.")));
}

#[tokio::test]
async fn typed_answers_and_a_tools_ending_are_checked_too() {
    let model = ScriptedModel::new().call("final_answer", json!({"value": "No"})).text("\"Done\"");
    let run = finish(agent(&model).answer_type::<String>().check(says_done)).await;
    assert_eq!(run.answer_as::<String>().unwrap(), "Done");

    let end = tool_fn("end", "Ends.", async |()| Ok(ToolOutput::text("Early.").ending_run()));
    let model = ScriptedModel::new().call("end", "{}").text("Done.");
    assert_eq!(finish(agent(&model).tool(end).check(says_done)).await.answer(), Some("Done."));
}

#[tokio::test]
async fn the_first_objection_decides_and_each_turn_has_its_own_retries() {
    let model = ScriptedModel::new().text("No.").text("Done.").text("No.").text("Done.");
    let later = |answer: &Answer<'_>| match answer.text() {
        "No." => Verdict::Reject("Unheard.".into()),
        _ => Verdict::Accept,
    };
    let agent = agent(&model).check(says_done).check(later).answer_retries(1).build().unwrap();
    let mut run = Run::new("Go.");
    run.handle().follow_up("Again.");
    agent.run(&mut run).await.unwrap();
    assert_eq!((run.answer(), model.requests().len()), (Some("Done."), 4));
    assert!(!texts(run.messages()).concat().contains("Unheard"));
}

#[tokio::test(start_paused = true)]
async fn a_check_that_hangs_is_bound_by_the_time_budget_and_leaves_no_answer() {
    struct Hangs;
    #[async_trait]
    impl Hooks for Hangs {
        async fn check_answer(&self, _: &Answer<'_>) -> Result<Verdict, Halt> {
            std::future::pending().await
        }
    }
    let budget = Budget::new().with_time(std::time::Duration::from_secs(5));
    let run = finish(agent(&ScriptedModel::new().text("Done.")).hooks(Hangs).budget(budget)).await;
    assert_eq!((stop(&run), run.answer()), (Stop::TimeBudget, None));
}

#[tokio::test]
async fn a_check_that_only_asks_for_calls_is_cut_off() {
    let insatiable = |_: &Answer<'_>| Verdict::Call(ToolCall::new("echo", "{}"));
    let run = finish(agent(&ScriptedModel::new().text("Done.")).check(insatiable)).await;
    assert_eq!((stop(&run), run.turn_calls().count()), (Stop::Rejected, 8));
}

fn script(steps: &[&str]) -> Vec<Response> {
    let response =
        |step: &&str| if step.ends_with('.') { Response::text(*step) } else { calls(&[step]) };
    steps.iter().map(response).collect()
}

#[tokio::test]
async fn a_run_goes_on_from_any_record_to_the_same_end() {
    let wants_a_call = |answer: &Answer<'_>| match answer.run().turn_calls().count() {
        0 | 1 => Verdict::Call(ToolCall::new("echo", "{}")),
        _ => says_done(answer),
    };
    for (steps, answer) in [(&["A.", "B."][..], Some("Done.")), (&["A.", "B.", "C."], None)] {
        let agent = Loop::builder(ByStep(script(steps))).tool(echo()).check(wants_a_call);
        let agent = agent.first_look(|_| vec![ToolCall::new("echo", "{}")]).build().unwrap();
        let whole = agent.prompt("Go.").await.unwrap();
        assert_eq!(whole.answer(), answer);
        let records = stored(&whole);
        for end in 2..=records.len() {
            let mut run = load(&records[..end]).unwrap();
            agent.run(&mut run).await.unwrap();
            assert_eq!(
                (run.messages(), run.outcome()),
                (whole.messages(), whole.outcome()),
                "{end}"
            );
            assert_eq!(run.turn_calls().count(), 2);
        }
    }
}

#[tokio::test]
async fn a_verdict_without_an_answer_is_damage() {
    let records =
        stored(&finish(agent(&ScriptedModel::new().text("Done.")).check(says_done)).await);
    let damaged = [&records[..2], &records[3..]].concat();
    assert_mentions(&load(&damaged).unwrap_err().to_string(), &["no answer waits"]);
}
