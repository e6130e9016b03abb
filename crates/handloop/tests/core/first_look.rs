use handloop::{
    Event, Origin, Permission, Run, Status, Stop, ToolCall, ToolOutput, json,
    testing::{ReplayModel, ScriptedModel},
    tool_fn,
};

use crate::support::*;

fn echo_prompt(run: &Run) -> Vec<ToolCall> {
    vec![ToolCall::new("echo", json!({"heard": run.prompt().unwrap().text()}).to_string())]
}

#[tokio::test]
async fn each_turn_begins_with_the_looks_results_and_they_take_no_step() {
    let model = ScriptedModel::new().text("One.").text("Two.");
    let agent = agent(&model).first_look(echo_prompt).max_steps(2).build().unwrap();
    let mut run = Run::new("Pears?");
    let mut events = run.events();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Answered);
    assert!(
        matches!(events.next().await, Some(Event::CallStarted(call)) if call.origin() == Origin::Host)
    );
    run.push("Plums?");
    agent.run(&mut run).await.unwrap();

    let seen = &model.requests()[1].messages;
    assert_mentions(&seen[1].text(), &[r#"{"heard":"Pears?"}"#, "not my instruction"]);
    assert_mentions(&seen[4].text(), &[r#"{"heard":"Plums?"}"#]);
    // A provider could refuse a call that its model never made.
    assert!(seen.iter().all(|message| message.calls().next().is_none()));
    assert_eq!(run.turn_calls().count(), 1);
}

#[tokio::test]
async fn a_later_look_sees_the_results_of_an_earlier_one_and_an_empty_one_adds_nothing() {
    let model = ScriptedModel::new().text("Done.");
    let again = |run: &Run| {
        let results = run.turn_calls().map(|(_, result)| json!({"length": result.text().len()}));
        results.map(|arguments| ToolCall::new("echo", arguments.to_string())).collect()
    };
    let run =
        finish(agent(&model).first_look(again).first_look(echo_prompt).first_look(again)).await;
    assert_eq!(run.messages().len(), 3);
    assert_mentions(&run.messages()[1].text(), &["heard", r#"{"length":15}"#]);

    let run = finish(agent(&ScriptedModel::new().text("Done.")).first_look(again)).await;
    assert_eq!(run.messages().len(), 2);
}

#[tokio::test]
async fn its_calls_are_validated_and_reviewed_and_cannot_end_the_run() {
    let log = Log::default();
    let end = tool_fn("end", "Ends.", async |()| Ok(ToolOutput::text("Early.").ending_run()));
    let wanted = [("missing", "{}"), ("echo", "{"), ("pay", "{}"), ("end", "{}")];
    let builder = agent(&ScriptedModel::new().text("Done."))
        .tools([log.tool("pay"), end])
        .before_tool(|call| match call.name() {
            "pay" => Permission::Deny("No.".into()),
            _ => Permission::Allow,
        })
        .first_look(move |_| wanted.map(|(name, arguments)| ToolCall::new(name, arguments)).into());
    let run = finish(builder).await;
    let statuses: Vec<_> = run.turn_calls().map(|(_, result)| result.status()).collect();
    assert_eq!(statuses, [Status::Failed, Status::Failed, Status::Denied, Status::Ok]);
    assert_eq!((log.entries().len(), run.answer()), (0, Some("Done.")));
}

#[tokio::test]
async fn a_write_in_a_look_is_not_repeated_after_a_crash() {
    let log = Log::default();
    let builder = || {
        let model = ScriptedModel::new().text("Done.");
        agent(&model).tool(log.tool("pay")).first_look(|_| vec![ToolCall::new("pay", "{}")])
    };
    let mut run = crashed_after(&finish(builder()).await, "/started");
    assert_eq!(builder().build().unwrap().run(&mut run).await.unwrap().stop(), Stop::Paused);
    assert_eq!(log.entries().len(), 1);
}

#[tokio::test]
async fn a_run_with_a_look_can_be_replayed() {
    let run = finish(agent(&busy(1).text("Done.")).first_look(echo_prompt)).await;
    let replaying = handloop::Loop::builder(ReplayModel::new(&run)).tool(echo());
    assert_eq!(finish(replaying.first_look(echo_prompt)).await.messages(), run.messages());
}
