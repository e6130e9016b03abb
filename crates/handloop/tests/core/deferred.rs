//! Tools that are found by a search, and tools that come from a source.

use std::sync::{Arc, Mutex};

use handloop::{
    AnyTool, Change, Effect, Loop, Run, Status, ToolOutput, WithContext, json,
    testing::ScriptedModel, tool_fn,
};

use crate::support::*;

/// It finds all that can be found.
fn search() -> AnyTool {
    tool_fn("search", "Finds tools.", async |WithContext((), context)| {
        let mut output = ToolOutput::text("Found.");
        for tool in context.deferred_tools() {
            output = output.with_change(Change::Offer(tool.name().into()));
        }
        Ok(output)
    })
}

#[tokio::test]
async fn a_deferred_tool_runs_only_once_it_is_found_and_stays_on_offer_after_a_resume() {
    let log = Log::default();
    let model = ScriptedModel::new().call("pay", "{}").call("search", "{}").text("Ready.");
    let model = model.call("search", "{}").call("pay", "{}").text("Paid.");
    let agent = Loop::builder(model.clone()).tool(search()).tool(log.tool("pay").deferred());
    let agent = agent.build().unwrap();

    let run = agent.prompt("Get ready.").await.unwrap();
    assert_eq!(statuses(&run), [Status::Failed, Status::Ok]);
    assert!(log.entries().is_empty() && offers(&model)[1] == "search");

    let mut run = reloaded(&run);
    run.push("Pay.");
    agent.run(&mut run).await.unwrap();
    assert_eq!(offers(&model)[3], "search pay");
    assert_eq!(log.entries().len(), 1);
    let found: Vec<_> = results(&run).iter().map(|result| result.found_tools().len()).collect();
    assert_eq!(found, [0, 1, 0, 0]);
}

#[tokio::test]
async fn no_search_finds_a_tool_that_is_hidden_or_withdrawn() {
    let model = ScriptedModel::new().call("search", "{}").text("Done.");
    let agent = Loop::builder(model.clone())
        .tools([search(), never("free").deferred(), never("withdrawn").deferred()])
        .tools([never("hidden").hidden(), never("both").hidden().deferred()]);
    let mut run = Run::new("Go.");
    run.change(Change::Withdraw("withdrawn".into()));
    agent.build().unwrap().run(&mut run).await.unwrap();
    assert_eq!(offers(&model)[1], "search free");
}

#[tokio::test]
async fn a_sources_tools_change_between_steps_and_a_bad_one_costs_only_itself() {
    let (log, plugins) = (Log::default(), Arc::new(Mutex::new(vec![never("old")])));
    let unusable = never("unusable").with_schema(json!({"type": "string"}));
    let newer = vec![never("install"), never("no good"), unusable, log.tool("new")];
    let list = plugins.clone();
    let install = tool_fn("install", "Installs.", async move |()| {
        *list.lock().unwrap() = newer;
        Ok("Installed.".into())
    });
    let model = ScriptedModel::new().call("install", "{}").call("old", "{}").call("new", "{}");
    let model = model.text("Done.");
    let builder = Loop::builder(model.clone()).tool(install);
    let run = finish(builder.tool_source(move || plugins.lock().unwrap().clone())).await;

    assert_eq!(offers(&model)[0], "install old");
    assert_eq!(offers(&model)[1], "install new");
    assert_eq!(statuses(&run), [Status::Ok, Status::Failed, Status::Ok]);
    assert_eq!(log.entries().len(), 1);
}

#[test]
fn a_sub_agent_with_a_source_is_not_taken_for_a_read() {
    let helper = Loop::builder(ScriptedModel::new()).tool_source(Vec::new).build().unwrap();
    assert_ne!(helper.into_tool("helper", "Helps.").options().effect(), Effect::Read);
}

#[tokio::test]
async fn a_tool_that_is_withdrawn_while_a_search_is_held_stays_withdrawn() {
    let log = Log::default();
    let model = ScriptedModel::new().call("search", "{}").call("pay", "{}").text("Done.");
    let builder = Loop::builder(model.clone()).tools([search(), log.tool("pay").deferred()]);
    let agent = builder.ask_before_changes().build().unwrap();
    let mut run = agent.prompt("Go.").await.unwrap();
    run.change(Change::Withdraw("pay".into()));
    run.approve("c00000001").unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    assert_eq!((offers(&model)[1].as_str(), log.entries().len()), ("search", 0));
}

#[tokio::test]
async fn found_tools_keep_to_a_quarter_of_the_window_and_those_in_use_stay() {
    let find = tool_fn("find", "Finds.", async |arguments: handloop::Value| {
        let offer = |n| Change::Offer(format!("t{}_{n}", arguments["topic"]));
        Ok((0..5).map(offer).fold(ToolOutput::text("Found."), ToolOutput::with_change))
    });
    let (log, mut model, mut tools) = (Log::default(), ScriptedModel::new(), vec![find]);
    for topic in 0..30 {
        model = model.call("find", json!({ "topic": topic })).call("t0_0", "{}").text("Done.");
        let tool = |n| log.tool(&format!("t{topic}_{n}")).with_description("Does. ".repeat(60));
        tools.extend((0..5).map(tool).map(AnyTool::deferred));
    }
    let small = handloop::AnyModel::new(model.clone()).with_context_window(8192);
    let (agent, mut run) = (Loop::builder(small).tools(tools).build().unwrap(), Run::default());
    for _ in 0..30 {
        run.push("Go.");
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    }
    let last = model.requests().pop().unwrap().tools;
    assert!(last.iter().map(|tool| tool.estimated_tokens()).sum::<u64>() < 8192 / 4 + 50);
    assert_mentions(offers(&model).last().unwrap(), &["t0_0", "t29_0", "t29_4"]);
    assert_eq!(log.entries().len(), 30);
}
