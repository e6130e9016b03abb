//! One run in the hands of several processes.

use handloop::{ErrorKind, MemoryJournal, Run, RunState, testing::ScriptedModel};

use crate::support::*;

#[tokio::test]
async fn holders_that_catch_up_can_take_turns() {
    let (journal, agent) = (MemoryJournal::new(), agent(&busy(4).text("Done.")).build().unwrap());
    let mut runs = [Run::new("Go."), Run::default()];
    runs[0].skip_screening();
    runs[0].keep_in(journal.clone()).await.unwrap();
    runs[1] = Run::open(journal).await.unwrap();
    for step in 0..5 {
        runs[step % 2].catch_up().await.unwrap();
        agent.step(&mut runs[step % 2]).await.unwrap();
    }
    runs[1].catch_up().await.unwrap();
    assert_eq!((runs[1].records(), runs[1].answer()), (runs[0].records(), Some("Done.")));
}

#[tokio::test]
async fn a_holder_that_has_gone_its_own_way_cannot_catch_up() {
    let journal = MemoryJournal::new();
    let mut ahead = Run::new("Go.");
    ahead.skip_screening();
    ahead.keep_in(journal.clone()).await.unwrap();
    let mut astray = Run::open(journal).await.unwrap();
    astray.push("This way.");
    astray.catch_up().await.unwrap();

    ahead.push("That way.");
    ahead.skip_screening();
    ahead.save().await.unwrap();
    assert_eq!(astray.catch_up().await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(astray.messages()[1].text(), "This way.");
}

#[tokio::test]
async fn a_message_with_a_key_lands_once_even_in_another_process() {
    let agent = agent(&ScriptedModel::new().text("One.").text("Two.")).build().unwrap();
    let run = Run::default();
    for _ in 0..2 {
        run.handle().with_key("first").follow_up("Go.");
    }
    let mut run: Run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
    agent.run(&mut run).await.unwrap();

    run.handle().with_key("first").steer("Go.");
    assert_eq!(run.queued(), []);
    run.handle().with_key("second").steer("Again.");
    agent.run(&mut run).await.unwrap();
    let texts: Vec<_> = run.messages().iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["Go.", "One.", "Again.", "Two."]);
}

#[tokio::test]
async fn the_state_follows_a_pause_and_its_decision() {
    let model = ScriptedModel::new().call("write", "{}").text("Done.");
    let agent =
        agent(&model).tool(Log::default().tool("write")).ask_before_changes().build().unwrap();
    let mut run = agent.prompt("Go.").await.unwrap();
    assert_eq!(run.state(), RunState::Paused);
    run.approve(run.held().next().unwrap().id()).unwrap();
    assert_eq!(run.state(), RunState::Active);
    agent.run(&mut run).await.unwrap();
    assert_eq!(run.state(), RunState::Ended);
}
