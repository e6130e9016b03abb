//! All that a server offers besides plain calls, in both revisions.

use handloop::{
    Event, Loop, Message, Run, Status, Stop, Value, json, serde_json, testing::ScriptedModel,
};
use handloop_mcp::{Client, Connection};

use crate::{call, eventually, scripted};

pub async fn all() {
    for era in ["newer", "older", "brittle"] {
        let log = tempfile::NamedTempFile::new().unwrap();
        it_offers_everything(scripted::connection(era, &log)).await;
        assert_eq!(scripted::logged(&log).contains("initialize"), era != "newer");
        assert_eq!(scripted::logged(&log).matches("book").count(), 2);
    }
    only_a_newer_servers_question_outlives_the_process().await;
    without_elicitation_no_run_pauses().await;
}

fn calling(client: &Client, tool: &str) -> Loop {
    let (model, client) = (ScriptedModel::new().call(tool, "{}").text("Done."), client.clone());
    Loop::builder(model).tool_source(move || client.tools()).build().unwrap()
}

pub async fn progress_of(client: &Client, tool: &str, arguments: Value) -> String {
    let (agent, run) = (calling(client, tool), Run::default());
    let mut events = run.events();
    agent.call_tool(&run, tool, arguments).await.unwrap();
    let mut progress = String::new();
    while let Some(event) = events.next().await {
        if let Event::Progress { text, .. } = event {
            progress += &text;
        }
    }
    progress
}

/// Calls a tool, answers its question in a run that was stored and loaded, and gives its result.
pub async fn answering(client: &Client, tool: &str, answers: Value) -> String {
    let agent = calling(client, tool);
    let mut run = reloaded(&agent.prompt("Go.").await.unwrap());
    let held = run.held().next().unwrap_or_else(|| panic!("{:?}", run.messages()));
    run.fill(held.id(), json!({"guests": "many"})).unwrap_err();
    run.fill(held.id(), answers).unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Answered);
    run.turn_calls().next().unwrap().1.text().into()
}

fn reloaded(run: &Run) -> Run {
    serde_json::from_str(&serde_json::to_string(run).unwrap()).unwrap()
}

pub async fn it_offers_everything(connection: Connection) {
    let client = connection.elicitation().connect().await.unwrap();
    let tools = client.tools();
    assert_eq!(client.instructions(), "Book early.");
    assert_eq!(progress_of(&client, "count", json!({})).await, "1 of 2\n");
    assert_eq!(answering(&client, "book", json!({"guests": 4})).await, "Booked for 4.");
    assert_eq!(answering(&client, "book", Value::Null).await, "Not booked.");

    assert!(call(&tools, "list_resources").await.unwrap().as_text().starts_with("note://menu - "));
    let read = tools.last().unwrap().call(json!({"uri": "note://menu"})).await.unwrap();
    assert_eq!(read.as_text(), "note://menu:\nSoup.");
    let prompts = client.prompts().await.unwrap();
    assert!(prompts[0].name == "greet" && prompts[0].arguments[0].is_required);
    assert_eq!(
        client.prompt("greet", &[("who", "Ada")]).await.unwrap(),
        [Message::user("Greet Ada.")]
    );

    call(&tools, "grow").await.unwrap();
    eventually(async || client.tools().iter().any(|tool| tool.name() == "grown")).await;
    client.close().await;
}

async fn only_a_newer_servers_question_outlives_the_process() {
    for (era, status) in [("newer", Status::Ok), ("older", Status::Failed)] {
        let log = tempfile::NamedTempFile::new().unwrap();
        let connect =
            async || scripted::connection(era, &log).elicitation().connect().await.unwrap();
        let first = connect().await;
        let run = calling(&first, "book").prompt("Go.").await.unwrap();
        first.close().await;

        let (mut run, calls) = (reloaded(&run), scripted::logged(&log).matches("book").count());
        run.fill(run.held().next().unwrap().id(), json!({"guests": 2})).unwrap();
        calling(&connect().await, "book").step(&mut run).await.unwrap();
        assert_eq!(run.turn_calls().next().unwrap().1.status(), status);
        assert_eq!(scripted::logged(&log).matches("book").count(), calls);
    }
}

async fn without_elicitation_no_run_pauses() {
    for (era, expected) in [("newer", "needs input"), ("older", "Not booked.")] {
        let log = tempfile::NamedTempFile::new().unwrap();
        let client = scripted::connection(era, &log).connect().await.unwrap();
        let run = calling(&client, "book").prompt("Go.").await.unwrap();
        assert!(run.turn_calls().next().unwrap().1.text().contains(expected));
    }
}
