//! A tool that a search finds must not change what was sent before.

use handloop::{
    Change, Loop, Message, Run, ToolOutput, Value, json, testing::ScriptedModel, tool_fn,
};

use crate::{anthropic, responses, server::*};

/// The requests of a conversation before a search and after it, and then with the search gone.
pub async fn bodies(spec: &str) -> Vec<Value> {
    let says = if spec.starts_with("anthropic") { anthropic::says } else { responses::says };
    let server = Server::start([says("One."), says("Two."), says("Three.")]).await;
    let search = tool_fn("search", "Finds.", async |()| {
        Ok(ToolOutput::text("Found echo.").with_change(Change::Offer("echo".into())))
    });
    let tools = [echo().deferred(), echo().with_name("other").deferred(), search];
    let agent = Loop::builder(server.model(spec)).tools(tools).build().unwrap();
    let searching = agent.to_builder().model(ScriptedModel::new().call("search", "{}"));
    let forgetting =
        agent.to_builder().prepare_step(|step| step.set_messages([Message::user("Hi.")]));

    let mut run = Run::new("Hello.");
    agent.run(&mut run).await.unwrap();
    run.push("Search.");
    searching.build().unwrap().step(&mut run).await.unwrap();
    agent.run(&mut run).await.unwrap();
    run.push("Again.");
    forgetting.build().unwrap().run(&mut run).await.unwrap();
    server.seen().into_iter().map(|seen| seen.body).collect()
}

/// The names of the tools that the model sees from the start.
fn shown(body: &Value) -> Vec<&str> {
    let tools = body["tools"].as_array().unwrap().iter();
    let shown = tools.filter(|tool| tool["defer_loading"].is_null());
    shown.map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn anthropic_gets_a_reference_in_the_result() {
    let bodies = bodies(anthropic::ANTHROPIC).await;
    assert_eq!(bodies[0]["tools"], bodies[1]["tools"]);
    assert_eq!(
        (shown(&bodies[1]), bodies[1]["tools"].as_array().unwrap().len()),
        (vec!["search"], 3)
    );
    let blocks = &bodies[1]["messages"][4]["content"];
    assert_eq!(blocks[0]["content"], json!([{"type": "tool_reference", "tool_name": "echo"}]));
    assert_eq!(blocks[1]["text"], "Found echo.");
    assert_eq!(shown(&bodies[2]), ["echo", "search"]);
}

#[tokio::test]
async fn openai_gets_the_tool_after_the_result() {
    let bodies = bodies("openai:gpt-6-luna").await;
    assert_eq!((&bodies[0]["tools"], shown(&bodies[1])), (&bodies[1]["tools"], vec!["search"]));
    let last = bodies[1]["input"].as_array().unwrap().last().unwrap();
    assert_eq!((last["type"].as_str(), shown(last)), (Some("additional_tools"), vec!["echo"]));
    assert_eq!(shown(&bodies[2]), ["echo", "search"]);
}

#[tokio::test]
async fn any_other_model_gets_it_with_the_rest() {
    for spec in ["anthropic:unheard-of", "openai:gpt-4o"] {
        let bodies = bodies(spec).await;
        assert_eq!(
            (shown(&bodies[0]), shown(&bodies[1])),
            (vec!["search"], vec!["echo", "search"])
        );
        let text = bodies[1].to_string();
        assert!(
            !["other", "tool_reference", "additional_tools"].iter().any(|word| text.contains(word))
        );
    }
}
