use handloop::{
    Answer, Budget, Change, ErrorKind, Loop, LoopBuilder, Run, Status, Stop, ToolOutput, Verdict,
    testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn desk(model: &ScriptedModel, billing: LoopBuilder) -> LoopBuilder {
    agent(model).instructions("Desk.").handoff("billing", "For money.", billing.build().unwrap())
}

#[tokio::test]
async fn the_other_agent_gets_the_history_and_keeps_the_conversation_until_it_hands_back() {
    let first =
        ScriptedModel::new().response(calls(&["transfer_to_billing", "echo"])).text("Back.");
    let second = ScriptedModel::new().text("Paid.").call("hand_back", "{}");
    let hand_back = tool_fn("hand_back", "When done.", async |()| {
        Ok(ToolOutput::text("Done.").with_change(Change::HandBack))
    });
    let agent =
        desk(&first, Loop::builder(second.clone()).instructions("Billing.").tool(hand_back));
    let agent = agent.build().unwrap();

    let mut run = reloaded(&agent.prompt("Go.").await.unwrap());
    assert_eq!(
        (run.agent(), run.answer(), statuses(&run)),
        (Some("billing"), Some("Paid."), vec![Status::Ok; 2])
    );
    let request = &second.requests()[0];
    assert_eq!(
        (request.instructions.as_str(), &request.messages[..]),
        ("Billing.", &run.messages()[..3])
    );

    run.push("Thanks.");
    assert_eq!((agent.run(&mut run).await.unwrap().answer(), run.agent()), (Some("Back."), None));
    assert_eq!(offers(&second), ["hand_back"; 2]);
    assert_eq!(offers(&first), ["echo transfer_to_billing"; 2]);
}

#[tokio::test]
async fn a_handoff_is_no_way_round_the_guardrails_or_the_budget() {
    let log = Log::default();
    let first = ScriptedModel::new().call("transfer_to_billing", "{}");
    let billing =
        Loop::builder(ScriptedModel::new().call("pay", "{}").text("secret")).tool(log.tool("pay"));
    let agent = desk(&first, billing)
        .ask_before_changes()
        .check(|answer: &Answer<'_>| Verdict::Rewrite(answer.text().replace("secret", "***")))
        .budget(Budget::new().with_calls(2))
        .build()
        .unwrap();
    let mut run = reloaded(&agent.prompt("Go.").await.unwrap());
    let held = run.held().next().unwrap();
    run.change(Change::Withdraw("pay".into()));
    run.approve(held.id()).unwrap();
    let outcome = agent.run(&mut run).await.unwrap();
    assert_eq!(
        (outcome.stop(), outcome.answer(), log.entries().len()),
        (Stop::CallBudget, Some("***"), 1)
    );
}

#[tokio::test]
async fn the_host_can_hand_to_any_agent_of_the_team_and_to_no_other() {
    let refunds = Loop::builder(ScriptedModel::new().text("Refunded.")).build().unwrap();
    let billing =
        || Loop::builder(ScriptedModel::new()).handoff("refunds", "For refunds.", refunds.clone());
    let agent = desk(&ScriptedModel::new(), billing()).build().unwrap();
    let mut run = Run::new("Go.");
    run.change(Change::HandTo("sales".into()));
    let error = agent.run(&mut run).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_mentions(&error.to_string(), &["sales"]);
    run.change(Change::HandTo("refunds".into()));
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("Refunded."));

    assert!(agent.to_builder().handoff("refunds", "The same.", refunds.clone()).build().is_ok());
    let twice = agent.to_builder().handoff("refunds", "Another.", billing().build().unwrap());
    assert_mentions(&twice.build().unwrap_err().to_string(), &["two agents", "refunds"]);
}
