use handloop::{
    AnyModel, Change, ErrorKind, Journal, Loop, MemoryJournal, Message, Record, Run, RunState,
    Usage, testing::ScriptedModel,
};

use crate::support::*;

#[tokio::test]
async fn a_message_is_edited_by_appending_and_no_id_is_used_twice() {
    let log = Log::default();
    let paid = handloop::Response::text("One.").with_usage(Usage::new(5, 5));
    let model = ScriptedModel::new().response(paid).call("pay", "{}").call("pay", "{}");
    let agent = agent(&model).tool(log.tool("pay")).ask_before_changes().build().unwrap();
    let (mut run, journal) = (agent.prompt("First.").await.unwrap(), MemoryJournal::new());
    run.skip_screening();
    run.keep_in(journal.clone()).await.unwrap();
    run.push("Second.");
    run.change(Change::Withdraw("echo".into()));
    agent.run(&mut run).await.unwrap();
    let (before, old_call) = (journal.read(0).await.unwrap(), run.held().next().unwrap());

    assert_eq!(run.rewind(2).unwrap_err().kind(), ErrorKind::History);
    assert_eq!(run.rewind(1).unwrap().text(), "Second.");
    assert_eq!(
        (run.state(), run.answer(), run.usage().total()),
        (RunState::Ended, Some("One."), Some(10))
    );
    run.push("Edited.");
    agent.run(&mut run).await.unwrap();

    assert_eq!(texts(&model.requests()[2].messages), ["First.", "One.", "Edited."]);
    assert_eq!(offers(&model), ["echo pay", "pay", "echo pay"]);
    assert!(journal.read(0).await.unwrap().starts_with(&before));
    let mut run = Run::open(journal).await.unwrap();
    assert_eq!(texts(&run.prompts()), ["First.", "Edited."]);
    assert!(
        run.approve(old_call.id()).is_err() && run.held().count() == 1 && log.entries().is_empty()
    );
}

#[tokio::test]
async fn any_turn_comes_back_as_it_was_however_often_it_was_compacted() {
    let model = AnyModel::new(ByStep(Vec::new())).with_context_window(1500);
    let agent = Loop::builder(model).build().unwrap();
    let (mut run, mut histories) = (Run::default(), Vec::new());
    for turn in 0..12 {
        histories.push(run.messages().to_vec());
        run.push(format!("{turn} {}", "word ".repeat(150)));
        agent.run(&mut run).await.unwrap();
    }
    assert!(
        run.records().iter().filter(|record| matches!(record, Record::Compacted(_))).count() > 1
    );
    let whole = reloaded(&run);
    for (turn, history) in histories.iter().enumerate().rev() {
        let mut fork = whole.fork(usize::MAX);
        for run in [&mut run, &mut fork] {
            run.rewind(turn).unwrap();
            assert_eq!(reloaded(run).messages(), history);
        }
    }
}

#[test]
fn an_imported_conversation_has_turns_too() {
    let mut run = Run::from_messages([
        Message::user("A"),
        Message::assistant("B"),
        "C".into(),
        Message::assistant("D"),
    ])
    .unwrap();
    assert_eq!(run.rewind(1).unwrap().text(), "C");
    assert_eq!(texts(run.messages()), ["A", "B"]);
}
