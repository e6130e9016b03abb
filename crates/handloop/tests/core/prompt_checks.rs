use handloop::{
    ErrorKind, Halt, Journal, Loop, LoopBuilder, Media, MemoryJournal, Message, Part, Prompt, Role,
    Run, Stop, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn policy(prompt: &mut Prompt<'_>) -> Result<(), Halt> {
    let text = prompt.message().text();
    if text.contains("bomb") {
        return Err(Halt::answer("No."));
    }
    if text.contains("outage") {
        return Err(Halt::error("down"));
    }
    if text.contains("4242") {
        prompt.set_text(text.replace("4242", "****"));
    }
    Ok(())
}

fn checked(model: &ScriptedModel) -> LoopBuilder {
    agent(model).check_prompt(policy)
}

async fn kept() -> (Run, MemoryJournal) {
    let journal = MemoryJournal::new();
    (Run::open(journal.clone()).await.unwrap(), journal)
}

/// All that the journal has and the model was sent.
async fn traces(journal: &MemoryJournal, model: &ScriptedModel) -> String {
    format!("{:?} {:?}", journal.read(0).await.unwrap(), model.requests())
}

#[tokio::test]
async fn a_rewritten_or_refused_prompt_is_neither_stored_nor_sent() {
    let model = ScriptedModel::new().text("Noted.").text("Hello.");
    let (agent, (mut run, journal)) = (checked(&model).build().unwrap(), kept().await);
    let image = Part::from(Media::new("image/png", b"png"));
    run.push("A bomb.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("No."));
    run.push(Message::new(Role::User, [Part::text("Card 4242."), image]));
    agent.run(&mut run).await.unwrap();
    run.push("Hi.");
    agent.run(&mut run).await.unwrap();

    let traces = traces(&journal, &model).await;
    assert!(!traces.contains("bomb") && !traces.contains("Card 4242"), "{traces}");
    assert_eq!(texts(run.messages()), ["Card ****.", "Noted.", "Hi.", "Hello."]);
    assert_eq!(run.messages()[0].parts().len(), 2);
    assert_eq!(Run::open(journal).await.unwrap().messages(), run.messages());
}

#[tokio::test]
async fn messages_that_come_while_a_tool_runs_are_checked_before_they_are_stored() {
    let model = ScriptedModel::new().call("wait", "{}").text("Done.");
    let (mut run, journal) = kept().await;
    let handle = run.handle();
    let wait = tool_fn("wait", "Waits.", async move |()| {
        handle.follow_up("A bomb.");
        handle.steer("Card 4242.");
        Ok("Waited.".into())
    });
    run.push("Go.");
    let outcome = checked(&model).tool(wait).build().unwrap().run(&mut run).await.unwrap();

    assert_eq!((outcome.stop(), outcome.answer()), (Stop::Halted, Some("No.")));
    assert_eq!(texts(&run.messages()[3..]), ["Card ****.", "Done."]);
    let traces = traces(&journal, &model).await;
    assert!(!traces.contains("bomb") && !traces.contains("Card 4242"), "{traces}");
    assert_eq!(reloaded(&run).messages(), run.messages());
}

#[tokio::test]
async fn a_prompt_that_could_not_be_checked_waits_unstored() {
    let model = ScriptedModel::new().text("Hello.");
    let (agent, (mut run, journal)) = (checked(&model).build().unwrap(), kept().await);
    run.push("A bomb.");
    run.handle().cancel();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Cancelled);
    run.push("Hi.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Hello."));
    run.push("An outage.");
    assert_eq!(agent.run(&mut run).await.unwrap_err().kind(), ErrorKind::Hook);

    let traces = traces(&journal, &model).await;
    assert!(!traces.contains("bomb") && !traces.contains("outage"), "{traces}");
    assert_eq!(run.prompt().unwrap().text(), "An outage.");
}

#[tokio::test]
async fn a_prompt_that_the_host_has_stored_or_imported_is_still_not_sent() {
    let model = ScriptedModel::new().text("Done.");
    let earlier =
        [Message::user("Card 4242."), Message::assistant("Yes?"), "A bomb.".into(), "Hi.".into()];
    let (mut run, journal) = (Run::from_messages(earlier).unwrap(), MemoryJournal::new());
    run.skip_screening();
    run.keep_in(journal.clone()).await.unwrap();
    checked(&model).build().unwrap().run(&mut run).await.unwrap();

    assert_eq!(texts(&model.requests()[0].messages), ["Card ****.", "Yes?", "Hi."]);
    assert_eq!(Run::open(journal).await.unwrap().records(), run.records());
}

#[tokio::test]
async fn each_message_is_checked_once_and_a_repeat_of_its_key_not_at_all() {
    let (log, model) = (Log::default(), ScriptedModel::new().text("One.").text("Two."));
    let seen = log.clone();
    let count = move |prompt: &mut Prompt<'_>| {
        seen.push(prompt.message().text());
        Ok(())
    };
    let agent = Loop::builder(model).check_prompt(count).build().unwrap();
    let mut run = reloaded(&agent.prompt("Go.").await.unwrap());
    for _ in 0..2 {
        run.handle().with_key("k").follow_up("More.");
    }
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Two."));
    assert_eq!(log.entries(), ["Go.", "More."]);
}

#[tokio::test]
async fn a_prompt_that_is_rewound_unchecked_is_still_checked_before_it_is_stored() {
    let model = ScriptedModel::new().text("Hello.");
    let (agent, (mut run, journal)) = (checked(&model).build().unwrap(), kept().await);
    run.push("Card 4242.");
    run.rewind(0).unwrap();
    run.push("Hi.");
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Hello."));
    assert!(!traces(&journal, &model).await.contains("Card 4242"));
    assert_eq!(texts(run.messages()), ["Hi.", "Hello."]);
}
