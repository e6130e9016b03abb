use handloop::{Finish, Message, Response, Role, Run, RunHandle, Stop, testing::ScriptedModel};

use crate::support::*;

fn said(messages: &[Message]) -> Vec<String> {
    messages
        .iter()
        .filter(|message| message.role() != Role::Tool)
        .map(Message::text)
        .filter(|text| !text.is_empty())
        .collect()
}

/// Runs with `send` called while the first request is under way.
async fn steered(builder: handloop::LoopBuilder, send: fn(&RunHandle)) -> (handloop::Loop, Run) {
    let agent = builder.prepare_step(move |step| {
        if step.run().replies().count() == 0 {
            send(&step.run().handle());
        }
    });
    let agent = agent.build().unwrap();
    let run = agent.prompt("Go.").await.unwrap();
    (agent, run)
}

#[tokio::test]
async fn steering_lands_before_the_next_step_and_a_follow_up_after_the_answer() {
    let model = busy(1).text("One.").text("Two.");
    let (_, run) = steered(agent(&model), |handle| {
        handle.follow_up("Later.");
        handle.steer("Now.");
    })
    .await;
    assert_eq!(said(run.messages()), ["Go.", "Now.", "One.", "Later.", "Two."]);
    assert_sendable(run.messages());
    assert_eq!(run.answer(), Some("Two."));
}

#[tokio::test]
async fn steering_during_the_answer_makes_the_run_go_on() {
    let (_, run) = steered(agent(&ScriptedModel::new().text("One.").text("Two.")), |handle| {
        handle.steer("Wait.")
    })
    .await;
    assert_eq!(said(run.messages()), ["Go.", "One.", "Wait.", "Two."]);
}

#[tokio::test]
async fn a_message_outlives_the_end_of_the_turn_and_storage() {
    let model = busy(1).text("Two.").text("Three.");
    let (agent, run) =
        steered(agent(&model).stop_when(|run| run.replies().count() == 1), |handle| {
            handle.steer("Early.")
        })
        .await;
    run.handle().follow_up("Late.");
    assert_eq!(stop(&run), Stop::Condition);
    assert_eq!(said(&run.queued()), ["Early.", "Late."]);

    let mut run: Run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
    agent.run(&mut run).await.unwrap();
    assert_eq!(said(run.messages()), ["Go.", "Early.", "Two.", "Late.", "Three."]);
    assert!(run.queued().is_empty());
}

#[tokio::test]
async fn a_late_cancel_holds_back_a_message_only_once() {
    let (agent, mut run) =
        steered(agent(&ScriptedModel::new().text("One.").text("Two.")), |_| ()).await;
    run.handle().cancel();
    run.handle().follow_up("More.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("One."));
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Two."));
}

#[tokio::test]
async fn a_message_does_not_hide_a_refusal_or_outrun_a_cancel() {
    let refusal = Response::text("No.").with_finish(Finish::Refused);
    let model = ScriptedModel::new().response(refusal);
    let (_, run) = steered(agent(&model), |handle| handle.steer("Wait.")).await;
    assert_eq!((stop(&run), run.queued().len()), (Stop::Refused, 1));

    let (agent, run) = steered(agent(&ScriptedModel::new().text("One.")), |_| ()).await;
    let mut run = crashed_after(&run, "/replied");
    run.handle().follow_up("More.");
    run.handle().cancel();
    assert_eq!(
        (agent.run(&mut run).await.unwrap().answer(), run.queued().len()),
        (Some("One."), 1)
    );
}

#[tokio::test]
async fn a_stop_condition_is_not_asked_about_an_answer() {
    let model = ScriptedModel::new().text("One.").text("Two.");
    let (_, run) =
        steered(agent(&model).stop_when(|_| true), |handle| handle.follow_up("More.")).await;
    assert_eq!(run.answer(), Some("Two."));
}
