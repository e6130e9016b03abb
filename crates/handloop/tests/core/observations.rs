use handloop::{ErrorKind, Loop, Run, Status, json, testing::ScriptedModel};

use crate::support::*;

#[tokio::test]
async fn the_model_sees_only_the_observations_that_the_host_adds() {
    let model = ScriptedModel::new().text("Seen.");
    let (agent, mut run) = (agent(&model).build().unwrap(), Run::default());
    assert_eq!(agent.run(&mut run).await.unwrap_err().kind(), ErrorKind::History);
    let private = agent.call_tool(&run, "echo", json!({"say": "private"})).await.unwrap();
    assert_mentions(private.result().text(), &["private"]);
    let shared = agent.call_tool(&run, "echo", json!({"say": "shared"})).await.unwrap();
    run.observe(&shared);
    run.push("Well?");
    agent.run(&mut run).await.unwrap();

    assert_mentions(&model.requests()[0].messages[0].text(), &["`echo`", "shared"]);
    assert!(!serde_json::to_string(&run).unwrap().contains("private"));
    run.observe(&shared);
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Seen."));
}

#[tokio::test]
async fn an_observation_never_splits_a_call_from_its_result_and_can_be_cancelled() {
    let model = ScriptedModel::new().call("wait", "{}").text("Done.");
    let agent = Loop::builder(model).tool(never("wait")).ask_before_changes().build().unwrap();
    let mut run = agent.prompt("Go.").await.unwrap();
    run.handle().cancel();
    let observation = agent.call_tool(&run, "wait", json!({})).await.unwrap();
    assert_eq!(observation.result().status(), Status::Interrupted);

    run.observe(&observation);
    run.supply("c00000001", "fine").unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Done."));
    assert_mentions(&run.messages()[3].text(), &["I ran `wait`"]);
    assert_sendable(run.messages());
}

#[tokio::test]
async fn the_hosts_own_call_passes_before_tool_and_needs_no_approval() {
    let log = Log::default();
    let builder = agent(&ScriptedModel::new()).tools([log.tool("pay"), log.tool("wipe")]);
    let builder = builder.ask_before_changes().before_tool(|call| match call.name() {
        "wipe" => handloop::Permission::Deny("Never.".into()),
        _ => handloop::Permission::Allow,
    });
    let (agent, run) = (builder.build().unwrap(), Run::default());
    for (name, status) in [("pay", Status::Ok), ("wipe", Status::Denied)] {
        assert_eq!(agent.call_tool(&run, name, json!({})).await.unwrap().result().status(), status);
    }
    assert_eq!(log.entries().len(), 1);
}
