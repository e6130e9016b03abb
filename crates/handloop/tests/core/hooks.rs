use handloop::{
    ErrorKind, Loop, Message, Permission, Status, Step, ToolChoice, json, testing::ScriptedModel,
};

use crate::support::*;

#[tokio::test]
async fn a_steps_changes_last_for_that_step() {
    let (usual, other) = (ScriptedModel::new().text("Done."), busy(1));
    let chosen = other.clone();
    let prepare = move |step: &mut Step<'_>| {
        if step.number() == 1 {
            step.set_model(chosen.clone());
            step.set_instructions(format!("{} Be quick.", step.instructions()));
            step.set_messages([Message::user("Instead.")]);
            step.set_tools(["echo"]);
            step.set_tool_choice(ToolChoice::Required);
            step.settings_mut().temperature = Some(0.5);
        }
    };
    finish(agent(&usual).tool(never("wait")).instructions("Help.").prepare_step(prepare)).await;

    let seen = |model: &ScriptedModel| {
        let it = model.requests().remove(0);
        (
            it.instructions,
            it.messages[0].text(),
            it.tools.len(),
            it.tool_choice,
            it.settings.temperature,
        )
    };
    assert_eq!(
        seen(&other),
        ("Help. Be quick.".into(), "Instead.".into(), 1, ToolChoice::Required, Some(0.5))
    );
    assert_eq!(seen(&usual), ("Help.".into(), "Go.".into(), 2, ToolChoice::Auto, None));
}

#[tokio::test]
async fn a_tool_that_the_step_does_not_offer_does_not_run() {
    let restrictions: [fn(&mut Step<'_>); 3] = [
        |step| step.set_tools(["echo"]),
        |step| step.disable_tools(),
        |step| step.set_tool_choice(ToolChoice::Tool("echo".into())),
    ];
    for restrict in restrictions {
        let log = Log::default();
        let as_text = r#"<tool_call>{"name": "wipe", "arguments": {}}</tool_call>"#;
        let model = ScriptedModel::new().call("wipe", "{}").text(as_text).text("Done.");
        let run = finish(agent(&model).tool(log.tool("wipe")).prepare_step(restrict)).await;
        assert_eq!((log.entries().len(), run.answer()), (0, Some("Done.")));
    }
}

#[tokio::test]
async fn a_hook_cannot_allow_calls_in_the_last_step() {
    let model = busy(1);
    let force = |step: &mut Step<'_>| step.set_tool_choice(ToolChoice::Required);
    let run = finish(agent(&model).max_steps(1).prepare_step(force)).await;
    assert_eq!(
        (&model.requests()[0].tool_choice, statuses(&run)),
        (&ToolChoice::None, vec![Status::Skipped])
    );
}

#[tokio::test]
async fn a_hooks_mistake_is_an_error_before_anything_is_sent() {
    type Mistake = fn(&mut Step<'_>);
    let mistakes: [(Mistake, &str); 3] = [
        (|step| step.set_tools(["ecko"]), "`ecko`"),
        (|step| step.set_tool_choice(ToolChoice::Tool("ecko".into())), "`ecko`"),
        (|step| step.set_messages([calls(&["echo"]).message().clone()]), "no result"),
    ];
    for (mistake, expected) in mistakes {
        let model = ScriptedModel::new();
        let error =
            agent(&model).prepare_step(mistake).build().unwrap().prompt("Go.").await.unwrap_err();
        assert_eq!((error.kind(), model.requests().len()), (ErrorKind::Config, 0));
        assert_mentions(&error.to_string(), &[expected]);
    }
}

#[tokio::test]
async fn a_denied_call_does_not_run_and_the_model_reads_why() {
    let log = Log::default();
    let model = ScriptedModel::new()
        .call("pay", json!({"euros": 900}))
        .call("pay", json!({"euros": 9}))
        .text("Done.");
    let builder = Loop::builder(model).tool(log.tool("pay"));
    let run = finish(builder.before_tool(|call| match call.arguments()["euros"].as_u64() {
        Some(..100) => Permission::Allow,
        _ => Permission::Deny("The limit is 100.".into()),
    }))
    .await;
    assert_eq!((statuses(&run), log.entries().len()), (vec![Status::Denied, Status::Ok], 1));
    assert_mentions(results(&run)[0].text(), &["The limit is 100."]);
}

#[tokio::test]
async fn after_tool_changes_the_output_before_it_is_recorded() {
    let tool = handloop::tool_fn("card", "Card.", async |()| Ok("card 4242".into()));
    let builder =
        || Loop::builder(ScriptedModel::new().call("card", "{}").text("Done.")).tool(tool.clone());
    let run = finish(
        builder().after_tool(|call| call.set_text(call.output().as_text().replace("4242", "****"))),
    )
    .await;
    assert_eq!(results(&run)[0].text(), "card ****");

    let error = builder()
        .after_tool(|_| -> () { panic!("bug") })
        .build()
        .unwrap()
        .prompt("Go.")
        .await
        .unwrap_err();
    assert!(!format!("{:?}", error.into_run().unwrap().messages()).contains("4242"));
}

struct Tidy(Result<&'static str, &'static str>);

#[handloop::async_trait]
impl handloop::Hooks for Tidy {
    async fn after_failure(
        &self,
        _: &handloop::Run,
        outcome: &handloop::Outcome,
    ) -> Result<Option<String>, handloop::Halt> {
        tokio::task::yield_now().await;
        let note = self.0.map_err(handloop::Halt::error)?;
        Ok(Some(format!("{note} after {:?}", outcome.stop())))
    }
}

#[tokio::test]
async fn hooks_clean_up_only_after_a_turn_without_an_answer_and_even_after_a_cancel() {
    let model = ScriptedModel::new().text("Hello.");
    let agent = Loop::builder(model.clone()).hooks(Tidy(Ok("Swept"))).build().unwrap();
    let mut run = handloop::Run::new("Hi.");
    run.handle().cancel();
    assert_eq!(agent.run(&mut run).await.unwrap().reason(), Some("Swept after Cancelled"));

    let mut run = handloop::Run::from_records(run.records().to_vec()).unwrap();
    assert_eq!(run.outcome().unwrap().reason(), Some("Swept after Cancelled"));
    run.push("Again.");
    assert_eq!(agent.run(&mut run).await.unwrap().reason(), None);
    assert!(model.requests()[0].messages.iter().any(|message| message.text().contains("Swept")));
}

#[tokio::test]
async fn a_turn_ends_although_its_cleaning_fails_and_later_hooks_still_clean() {
    let agent = Loop::builder(ScriptedModel::new());
    let agent = agent.hooks(Tidy(Err("no broom"))).hooks(Tidy(Ok("Swept"))).build().unwrap();
    let mut run = handloop::Run::new("Hi.");
    run.handle().cancel();
    assert!(format!("{:?}", agent.run(&mut run).await.unwrap_err()).contains("no broom"));
    assert_eq!(run.outcome().unwrap().reason(), Some("Swept after Cancelled"));
}
