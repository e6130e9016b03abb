//! What waits for a hook reaches no journal, watcher or request.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use handloop::{
    Answer, ErrorKind, Halt, Journal, Loop, LoopBuilder, MemoryJournal, Response, Run, Stop,
    ToolCall, ToolOutput, Verdict, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn redacting(builder: LoopBuilder) -> LoopBuilder {
    builder
        .check_prompt(|prompt| prompt.set_text(prompt.message().text().replace("hunter2", "***")))
        .check(|answer| Verdict::Rewrite(answer.text().replace("hunter2", "***")))
}

async fn kept(prompt: &str) -> (Run, MemoryJournal) {
    let journal = MemoryJournal::new();
    let mut run = Run::open(journal.clone()).await.unwrap();
    run.push(prompt);
    (run, journal)
}

/// Also makes sure that the journal, as far as it goes, is the run.
async fn assert_clean(run: &Run, journal: &MemoryJournal) {
    let stored = journal.read(0).await.unwrap();
    assert!(run.records().starts_with(&stored));
    assert!(!json!(stored).to_string().contains("hunter2"), "{}", json!(stored));
    if run.outcome().is_some() {
        assert_eq!(Run::from_records(stored).unwrap().messages(), run.messages());
    }
}

#[tokio::test]
async fn the_host_cannot_store_a_message_before_its_check() {
    let agent = redacting(agent(&ScriptedModel::new().text("One.").text("Two."))).build().unwrap();
    let (mut run, journal) = kept("It is hunter2.").await;
    assert_eq!(run.save().await.unwrap_err().kind(), ErrorKind::Unscreened);
    assert_clean(&run, &journal).await;
    for mut copy in [run.fork(0), reloaded(&run)] {
        let refused = copy.keep_in(MemoryJournal::new()).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Unscreened);
    }
    agent.run(&mut run).await.unwrap();

    // Another process knows from the records alone that there are checks.
    let mut run = Run::open(journal.clone()).await.unwrap();
    run.handle().steer("And hunter2.");
    assert_eq!(run.save().await.unwrap_err().kind(), ErrorKind::Unscreened);
    agent.screen(&mut run).await.unwrap();
    assert_clean(&run, &journal).await;
    let mut run = Run::open(journal).await.unwrap();
    agent.run(&mut run).await.unwrap();
    assert_eq!(texts(run.messages()), ["It is ***.", "One.", "And ***.", "Two."]);
}

#[tokio::test]
async fn a_conversation_without_prompt_checks_is_saved_as_it_is() {
    let (mut run, journal) = kept("Hi.").await;
    agent(&ScriptedModel::new().text("Hello.")).build().unwrap().run(&mut run).await.unwrap();
    let mut run = Run::open(journal.clone()).await.unwrap();
    run.push("More.");
    run.save().await.unwrap();
    assert_eq!(Run::open(journal).await.unwrap().prompt().unwrap().text(), "More.");

    let (mut run, journal) = kept("For a worker.").await;
    run.skip_screening();
    run.save().await.unwrap();
    assert_eq!(Run::open(journal).await.unwrap().messages(), run.messages());
}

#[tokio::test]
async fn no_kind_of_answer_is_stored_as_it_was_before_its_rewrite() {
    let answer = json!({"value": "hunter2"});
    let beside = [ToolCall::new("echo", "{}"), ToolCall::new("FinalAnswer", answer.to_string())];
    for (model, is_typed) in [
        (ScriptedModel::new().text("<think>hunter2?</think>hunter2"), false),
        (ScriptedModel::new().call("end", "{}"), false),
        (ScriptedModel::new().text("'hunter2'"), true),
        (ScriptedModel::new().call("Final-Answer", &answer), true),
        (ScriptedModel::new().response(Response::new(beside)).call("final_answer", &answer), true),
    ] {
        let end = tool_fn("end", "Ends.", async |()| Ok(ToolOutput::text("hunter2").ending_run()));
        let builder = redacting(agent(&model).tool(end));
        let builder = if is_typed { builder.answer_type::<String>() } else { builder };
        let (mut run, journal) = kept("Go.").await;
        builder.build().unwrap().run(&mut run).await.unwrap();
        assert_eq!(run.answer().unwrap().trim_matches('"'), "***");
        assert_clean(&run, &journal).await;
        assert_sendable(run.messages());
    }
}

#[tokio::test]
async fn an_answer_that_is_sent_back_or_waits_for_a_call_is_rewritten_first_and_only_once() {
    let demanding = |answer: &Answer<'_>| match answer.run().turn_calls().count() {
        _ if answer.text().contains("first") => Verdict::Reject("No.".into()),
        0 => Verdict::Call(ToolCall::new("pay", "{}")),
        _ => Verdict::Accept,
    };
    let model = ScriptedModel::new().text("At first, hunter2.").text("Then hunter2.");
    let builder = agent(&model).tool(Log::default().tool("pay")).ask_before_changes();
    let sign = |answer: &Answer<'_>| Verdict::Rewrite(format!("{} Bye.", answer.text()));
    let agent = redacting(builder.check(demanding)).check(sign).build().unwrap();
    let (mut run, journal) = kept("Go.").await;
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Paused);

    let mut run = Run::open(journal.clone()).await.unwrap();
    run.approve("c00000001").unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Then ***. Bye."));
    assert_clean(&run, &journal).await;
}

#[tokio::test]
async fn an_answer_whose_check_fails_reaches_nothing_whatever_the_host_does_next() {
    for next in ["run", "observe", "save", "push", "cancel", "copy", "fork"] {
        let model =
            ScriptedModel::new().text("It is hunter2.").text("Again.").text("Bye.").text("Bye.");
        let is_down = AtomicBool::new(true);
        let flaky = move |_: &Answer<'_>| match is_down.swap(false, SeqCst) {
            true => Err(Halt::error("down")),
            false => Ok(Verdict::Accept),
        };
        let agent = redacting(agent(&model).check(flaky)).build().unwrap();
        let (mut run, journal) = kept("Go.").await;
        assert_eq!(agent.run(&mut run).await.unwrap_err().kind(), ErrorKind::Hook);
        assert_clean(&run, &journal).await;
        assert_eq!(texts(run.messages()), ["Go."]);

        match next {
            "observe" => run.observe(&agent.call_tool(&run, "echo", json!({})).await.unwrap()),
            "save" => {
                run.handle().follow_up("Later.");
                agent.screen(&mut run).await.unwrap();
                assert_eq!(Run::open(journal.clone()).await.unwrap().queued().len(), 1);
            }
            "push" => run.push("Never mind."),
            "cancel" => run.handle().cancel(),
            "copy" => run = handloop::serde_json::from_value(json!(run)).unwrap(),
            "fork" => run = run.fork(usize::MAX),
            _ => {}
        }
        agent.run(&mut run).await.unwrap();
        assert_eq!(run.answer() == Some("It is ***."), ["run", "observe"].contains(&next));
        run.push("More.");
        agent.run(&mut run).await.unwrap();
        let all = format!("{:?} {:?} {}", model.requests(), journal.read(0).await, json!(run));
        assert!(!all.contains("hunter2"), "{next}: {all}");
    }
}

#[tokio::test]
async fn an_invalid_answer_under_another_name_reaches_no_watcher() {
    for name in ["FinalAnswer", "final_anwser"] {
        let model = ScriptedModel::new().call(name, json!({"value": "hunter2"})).text("7");
        let agent = redacting(agent(&model)).answer_type::<u8>().build().unwrap();
        let mut run = Run::new("Go.");
        let seen = json!([watched(&agent, &mut run).await, agent.recap(&run).concat()]);
        assert!(!seen.to_string().contains("hunter2"), "{seen}");
    }
}

#[tokio::test]
async fn a_recap_holds_back_what_a_sub_agent_did() {
    let aside = [handloop::Part::text("Is it hunter2?"), ToolCall::new("echo", "{}").into()];
    let inner = ScriptedModel::new().response(Response::new(aside)).text("It is hunter2.");
    let helper = redacting(agent(&inner)).build().unwrap().into_tool("helper", "Helps.");
    let model = ScriptedModel::new().call("helper", json!({"task": "Go."})).text("Done.");
    let parent = Loop::builder(model).tool(helper).build().unwrap();
    let told = json!(parent.recap(&parent.prompt("Go.").await.unwrap())).to_string();
    assert!(told.contains("It is ***.") && !told.contains("hunter2"), "{told}");
}

#[tokio::test]
async fn a_typed_answer_whose_call_never_runs_is_not_kept() {
    let model = ScriptedModel::new().call("final_answer", json!({"value": "hunter2"}));
    let builder = redacting(agent(&model)).answer_type::<String>();
    let agent = builder.before_tool(|_| Err(Halt::reason("No."))).build().unwrap();
    let (mut run, journal) = kept("Go.").await;
    agent.run(&mut run).await.unwrap();
    assert_clean(&run, &journal).await;
}

#[tokio::test]
async fn an_ending_beside_another_call_is_rewritten_in_the_conversation() {
    let end = tool_fn("end", "Ends.", async |()| Ok(ToolOutput::text("hunter2").ending_run()));
    let model = ScriptedModel::new().response(calls(&["end", "echo"]));
    let (mut run, journal) = kept("Go.").await;
    redacting(agent(&model).tool(end)).build().unwrap().run(&mut run).await.unwrap();
    assert_eq!(results(&Run::open(journal).await.unwrap())[0].text(), "***");
}

#[tokio::test]
async fn a_tool_of_the_hosts_with_the_answers_name_starts_only_once_that_is_stored() {
    let (mut run, journal) = kept("Go.").await;
    let seen = journal.clone();
    let count = async move |()| ToolOutput::json(seen.read(0).await.unwrap().pop());
    let model = ScriptedModel::new().call("final_answer", "{}").text("Done.");
    let builder = redacting(agent(&model).tool(tool_fn("final_answer", "Writes.", count)));
    builder.build().unwrap().run(&mut run).await.unwrap();
    assert_mentions(results(&run)[0].text(), &["started"]);
}

#[tokio::test]
async fn a_supplied_answer_is_kept_in_a_copy_and_rewritten_like_any_other() {
    for is_cancelled in [false, true] {
        let model = ScriptedModel::new().call("pay", "{}");
        let builder = agent(&model).tool(never("pay")).ask_before_changes().after_tool(|_| ());
        let (agent, (mut run, journal)) = (redacting(builder).build().unwrap(), kept("Go.").await);
        agent.run(&mut run).await.unwrap();
        run.supply("c00000001", ToolOutput::text("hunter2").ending_run()).unwrap();
        assert_eq!(agent.run(&mut run.fork(9)).await.unwrap().answer(), Some("***"));
        if is_cancelled {
            run.handle().cancel();
        }
        let outcome = agent.run(&mut run).await.unwrap();
        assert_eq!(Run::open(journal.clone()).await.unwrap().outcome(), Some(&outcome));
        if !is_cancelled {
            assert_clean(&run, &journal).await;
        }
    }
}
