use handloop::{
    Answer, Event, Halt, Prompt, Run, ToolOutput, Verdict, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

#[tokio::test]
async fn a_recap_has_the_events_that_were_seen_but_for_their_deltas() {
    let delegate =
        agent(&busy(1).text("Found.")).build().unwrap().into_tool("delegate", "Delegates.");
    let model = busy(1).call("delegate", r#"{"task": "Look."}"#).call("absent", "{}").text("Done.");
    let agent = agent(&model).tool(delegate).build().unwrap();
    let mut run = Run::new("Go.");
    let mut seen = watched(&agent, &mut run).await;

    fn is_delta(event: &Event) -> bool {
        match event {
            Event::Nested { event, .. } => is_delta(event),
            _ => matches!(event, Event::Text(_) | Event::Calling { .. } | Event::Arguments { .. }),
        }
    }
    seen.retain(|event| !is_delta(event));
    assert_eq!(agent.recap(&reloaded(&run)), [seen]);
}

#[tokio::test]
async fn its_turns_are_the_prompts_through_follow_ups_refusals_and_rewinds() {
    let model = ScriptedModel::new().text("One.").text("Two.").text("Three.").text("Drei.");
    let refuse = |prompt: &mut Prompt| match prompt.message().text().as_str() {
        "bad" => Err(Halt::answer("No.")),
        _ => Ok(()),
    };
    let agent = agent(&model).check_prompt(refuse).build().unwrap();
    let mut run = Run::new("1");
    run.handle().follow_up("2");
    agent.run(&mut run).await.unwrap();
    for prompt in ["bad", "3"] {
        run.push(prompt);
        agent.run(&mut run).await.unwrap();
    }
    let prompt = run.rewind(3).unwrap();
    run.push(prompt);
    agent.run(&mut run).await.unwrap();

    let last_words = |turn: &Vec<Event>| match turn.last().unwrap() {
        Event::Replied(reply) => reply.message().text(),
        Event::Stopped(outcome) => outcome.answer().unwrap().into(),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        Vec::from_iter(agent.recap(&run).iter().map(last_words)),
        ["One.", "Two.", "No.", "Drei."]
    );
}

#[tokio::test]
async fn it_holds_back_what_the_loop_does() {
    let tell =
        tool_fn("tell", "Ends.", async |()| Ok(ToolOutput::text("The pin is 4111.").ending_run()));
    let model = ScriptedModel::new().text("It is 4111.").call("tell", "{}");
    let redact = |answer: &Answer| Verdict::Rewrite(answer.text().replace("4111", "secret"));
    let agent = agent(&model).tool(tell).check(redact).hold_back_answers(true).build().unwrap();
    let mut run = Run::new("1");
    run.handle().follow_up("2");
    agent.run(&mut run).await.unwrap();

    let told = json!(agent.recap(&run)).to_string();
    assert_mentions(&told, &["It is secret.", "The pin is secret."]);
    assert!(!told.contains("4111"), "{told}");
}
