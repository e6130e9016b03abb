use handloop::{
    AnyModel, AnyTool, Budget, Change, Effect, Event, Loop, Media, Record, Run, Status, Stop,
    ToolError, ToolOptions, ToolOutput, Value, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn many() -> impl Iterator<Item = AnyTool> {
    (0..150).map(|n| never(&format!("tool{n}")).with_description("Long. ".repeat(50)))
}

#[tokio::test]
async fn only_the_tools_on_offer_count_toward_a_request() {
    for is_by_hook in [false, true] {
        let model = busy(3).text("Done.");
        let builder =
            Loop::builder(AnyModel::new(model.clone()).with_context_window(4000)).tool(echo());
        let builder = match is_by_hook {
            true => builder.tools(many()).prepare_step(|step| step.set_tools(["echo"])),
            false => builder.tools(many().map(AnyTool::hidden)),
        };
        let run = finish(builder.budget(Budget::new().with_tokens(2000))).await;
        assert_eq!(
            (stop(&run), notices(&run), offers(&model)),
            (Stop::Answered, vec![], vec!["echo".into(); 4])
        );
        assert!(run.context_tokens() < 200);
    }
    let offering_all = agent(&ScriptedModel::new()).tools(many()).prepare_step(|_| {});
    assert_eq!(
        stop(&finish(offering_all.budget(Budget::new().with_tokens(2000))).await),
        Stop::TokenBudget
    );
}

#[tokio::test]
async fn tools_that_the_next_step_drops_no_longer_count() {
    let model = busy(1).text("Done.");
    let asked = Log::default();
    let log = asked.clone();
    let builder = agent(&model).tools(many()).prepare_step(move |step| {
        log.push(step.number());
        if step.number() > 1 {
            step.set_tools(["echo"]);
        }
    });
    let run =
        finish(builder.last_step_answers(false).budget(Budget::new().with_tokens(20_000))).await;
    assert_eq!((stop(&run), asked.entries()), (Stop::Answered, vec![json!(1), json!(2)]));
}

#[tokio::test]
async fn a_hidden_tool_runs_only_in_a_step_that_offers_it() {
    let log = Log::default();
    let model = ScriptedModel::new().call("wipe", "{}").call("wipe", "{}").text("Done.");
    let builder = agent(&model).tool(log.tool("wipe").hidden()).prepare_step(|step| {
        if step.number() == 2 {
            step.set_tools([step.tools(), vec!["wipe".into()]].concat());
        }
    });
    assert_eq!(statuses(&finish(builder).await), [Status::Failed, Status::Ok]);
    assert_eq!(offers(&model), ["echo", "echo wipe", "echo"]);
}

#[tokio::test]
async fn a_change_holds_from_the_next_step_on_and_after_a_resume() {
    let unlock = tool_fn("unlock", "Unlocks.", async |()| {
        let output = ToolOutput::text("Open.").with_change(Change::Offer("safe".into()));
        Ok(output.with_change(Change::Withdraw("unlock".into())))
    });
    let model = ScriptedModel::new()
        .response(calls(&["unlock", "safe"]))
        .text("One.")
        .text("Two.")
        .text("Three.");
    let agent = agent(&model).tool(unlock).tool(never("safe").hidden()).build().unwrap();
    let mut run = reloaded(&agent.prompt("Go.").await.unwrap());
    assert_eq!(statuses(&run), [Status::Ok, Status::Failed]);

    run.change(Change::Withdraw("echo".into()));
    run.change(Change::Offer("unknown".into()));
    run.push("More.");
    agent.run(&mut run).await.unwrap();
    run.push("More.");
    agent
        .to_builder()
        .tool(never("new"))
        .without_tool("safe")
        .build()
        .unwrap()
        .run(&mut run)
        .await
        .unwrap();
    assert_eq!(offers(&model), ["echo unlock", "echo safe", "safe", "new"]);
}

#[tokio::test]
async fn a_loop_that_is_built_again_is_the_same_loop() {
    let first = agent(&ScriptedModel::new())
        .instructions("Count.")
        .answer_type::<u8>()
        .tool(never("safe").hidden());
    let first = first.build().unwrap();
    let second = first.to_builder().model(ScriptedModel::new().text("7")).build().unwrap();
    assert_eq!((second.instructions(), second.tools()), (first.instructions(), first.tools()));
    assert_eq!(second.prompt("Go.").await.unwrap().answer_as::<u8>().unwrap(), 7);
}

#[tokio::test]
async fn polling_is_not_being_stuck_and_hides_no_call_that_is() {
    let poll = echo().with_name("poll").with_options(ToolOptions::new(Effect::Read).repeatable());
    for (step, expected) in [(&["poll"][..], Stop::Answered), (&["echo", "poll"], Stop::Stuck)] {
        let run =
            finish(Loop::builder(ByStep(vec![calls(step); 9])).tools([echo(), poll.clone()])).await;
        assert_eq!((stop(&run), notices(&run).is_empty()), (expected, expected == Stop::Answered));
    }
}

#[tokio::test]
async fn an_errors_media_reach_the_model_and_its_data_the_host() {
    let screenshot = Media::new("image/png", b"png");
    let attached = screenshot.clone();
    let click = tool_fn("click", "Clicks.", async move |_: Value| {
        Err(ToolError::new("No such button.").with_media(attached).with_data(json!({"code": 404})))
    });
    let model = ScriptedModel::new().call("click", "{}").text("Done.");
    let mut run = Run::new("Go.");
    let events = watched(&agent(&model).tool(click).build().unwrap(), &mut run).await;

    let result = results(&run)[0];
    assert_eq!((result.status(), result.media()), (Status::Failed, &[screenshot][..]));
    let code = Some(json!({"code": 404}));
    assert!(
        events
            .iter()
            .any(|event| matches!(event, Event::CallFinished { data, .. } if *data == code))
    );
    assert!(
        run.records()
            .iter()
            .any(|record| matches!(record, Record::Finished { data, .. } if *data == code))
    );
}
