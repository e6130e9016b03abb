//! A tool that asks a person.

use handloop::{
    AnyTool, ErrorKind, Form, Hold, Loop, Run, Status, Stop, Value, WithContext, json,
    testing::ScriptedModel, tool_fn,
};

use crate::support::*;

/// It asks for two numbers in turn, and carries the first in the second form.
fn book() -> AnyTool {
    tool_fn("book", "Books.", async |WithContext((), context)| {
        let schema =
            json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
        match context.filled_form() {
            None => Err(context.ask(Form::new("How many?", schema))),
            Some((_, Value::Null)) => Ok("Declined.".into()),
            Some((form, answers)) if form.state().is_null() => {
                Err(context.ask(Form::new("When?", schema).with_state(answers["n"].clone())))
            }
            Some((form, answers)) => Ok(format!("{} at {}", form.state(), answers["n"]).into()),
        }
    })
}

fn booking() -> Loop {
    let model = ScriptedModel::new().call("book", "{}").text("Done.");
    Loop::builder(model).tool(book()).build().unwrap()
}

fn question(run: &Run) -> (String, String) {
    let held = run.held().next().unwrap();
    (held.id().into(), held.form().unwrap().question().into())
}

#[tokio::test]
async fn each_form_pauses_the_run_and_survives_a_reload_at_any_depth() {
    let model = ScriptedModel::new().call("clerk", json!({"task": "Book."})).text("Done.");
    let parent = Loop::builder(model).tool(booking().into_tool("clerk", "Books.")).build().unwrap();
    for agent in [booking(), parent] {
        let mut run = agent.prompt("Go.").await.unwrap();
        for (expected, number) in [("How many?", 4), ("When?", 19)] {
            run = reloaded(&run);
            let (id, asked) = question(&run);
            assert_eq!(asked, expected);
            run.fill(&id, json!({ "n": number })).unwrap();
            run = reloaded(&run);
            agent.run(&mut run).await.unwrap();
        }
        assert_eq!(stop(&run), Stop::Answered);
        assert!(json!(stored(&run)).to_string().contains("4 at 19"));
    }
}

#[tokio::test]
async fn answers_that_do_not_fit_are_refused_and_null_declines() {
    let agent = booking();
    let mut run = agent.prompt("Go.").await.unwrap();
    let (id, _) = question(&run);
    assert_mentions(&run.approve(&id).unwrap_err().to_string(), &["`fill`"]);
    for wrong in [json!({"n": "four"}), json!({}), json!(4)] {
        assert_eq!(run.fill(&id, wrong).unwrap_err().kind(), ErrorKind::Decision);
    }
    assert_mentions(&run.fill(&id, json!({"n": "four"})).unwrap_err().to_string(), &["`n`"]);
    run.fill(&id, Value::Null).unwrap();
    run.fill(&id, Value::Null).unwrap_err();
    agent.run(&mut run).await.unwrap();
    assert_eq!(results(&run)[0].text(), "Declined.");
}

#[tokio::test]
async fn a_call_that_is_denied_halfway_may_have_had_effects() {
    let agent = booking();
    let mut run = agent.prompt("Go.").await.unwrap();
    run.deny(&question(&run).0, "Not today.").unwrap();
    agent.run(&mut run).await.unwrap();
    assert_eq!(statuses(&run), [Status::Interrupted]);
}

#[tokio::test]
async fn a_write_that_crashes_after_its_answers_waits_for_the_host_and_keeps_them() {
    let agent = booking();
    let mut run = agent.prompt("Go.").await.unwrap();
    run.fill(&question(&run).0, Value::Null).unwrap();
    agent.step(&mut run).await.unwrap();
    let records = stored(&run);
    let last_start = records.iter().rposition(|record| record.get("started").is_some()).unwrap();

    let mut run = load(&records[..=last_start]).unwrap();
    agent.run(&mut run).await.unwrap();
    let held = run.held().next().unwrap();
    assert_eq!((held.hold(), held.form()), (Hold::Interrupted, None));
    run.approve(held.id()).unwrap();
    agent.step(&mut run).await.unwrap();
    assert_eq!(results(&run)[0].text(), "Declined.");
}
