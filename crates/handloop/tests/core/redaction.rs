use handloop::{
    Answer, ErrorKind, Event, Halt, Hooks, Loop, LoopBuilder, Part, Response, Run, ToolCall,
    ToolOutput, Verdict, async_trait, json, testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn redact(answer: &Answer<'_>) -> Verdict {
    Verdict::Rewrite(answer.text().replace("hunter2", "***"))
}

/// The text that a watcher is shown, having made sure that no event has the secret.
async fn shown(builder: LoopBuilder) -> String {
    let events = watched(&builder.build().unwrap(), &mut Run::new("Go.")).await;
    assert!(!json!(events).to_string().contains("hunter2"), "{events:?}");
    let texts = events.iter().filter_map(|event| match event {
        Event::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

#[tokio::test]
async fn a_rewrite_reaches_later_checks_the_outcome_and_the_history() {
    let model = ScriptedModel::new().text("It is hunter2.");
    let sign = |answer: &Answer<'_>| Verdict::Rewrite(format!("{} Bye.", answer.text()));
    let run = reloaded(&finish(agent(&model).check(redact).check(sign)).await);
    assert_eq!(run.answer(), Some("It is ***. Bye."));
    assert_eq!(texts(run.messages()), ["Go.", "It is ***. Bye."]);
}

#[tokio::test]
async fn no_kind_of_answer_leaks_while_it_is_held_back() {
    let aside = Response::new([Part::text("Is it hunter2?"), ToolCall::new("echo", "{}").into()]);
    let text = ScriptedModel::new().response(aside).text("It is hunter2.");
    assert_eq!(shown(agent(&text).check(redact)).await, "It is ***.");

    let called = ScriptedModel::new().call("final_answer", json!({"value": ["hunter2"]}));
    for model in [called, ScriptedModel::new().text("```json\n['hunter2']\n```")] {
        assert_eq!(
            shown(agent(&model).answer_type::<Vec<String>>().check(redact)).await,
            r#"["***"]"#
        );
    }

    let ending = tool_fn("end", "Ends.", async |()| Ok(ToolOutput::text("hunter2").ending_run()));
    assert_eq!(
        shown(agent(&ScriptedModel::new().call("end", "{}")).tool(ending).check(redact)).await,
        "***"
    );

    let quoting = |answer: &Answer<'_>| Verdict::Reject(format!("Do not say {}.", answer.text()));
    let stubborn = ScriptedModel::new().text("hunter2").text("hunter2");
    assert_eq!(shown(agent(&stubborn).answer_retries(1).check(quoting)).await, "");
    assert_eq!(
        shown(Loop::builder(ScriptedModel::new().text("No checks.")).hold_back_answers(true)).await,
        "No checks."
    );
}

#[tokio::test]
async fn a_rewrite_must_be_an_answer() {
    for (rewritten, problem) in [(" ", "blank"), ("many", "JSON"), ("-1", "value")] {
        let builder = Loop::builder(ScriptedModel::new().text("7")).answer_type::<u8>();
        let agent = builder.check(move |_: &Answer<'_>| Verdict::Rewrite(rewritten.into()));
        let error = agent.build().unwrap().prompt("Go.").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error.to_string(), &[problem]);
    }
}

#[tokio::test]
async fn a_sub_agents_answer_is_held_back_until_the_hooks_have_seen_it() {
    let helper = Loop::builder(ScriptedModel::new().text("hunter2"))
        .build()
        .unwrap()
        .into_tool("helper", "Helps.");
    let model = ScriptedModel::new().call("helper", json!({"task": "Go."})).text("Done.");
    assert_eq!(
        shown(
            agent(&model)
                .tool(helper)
                .after_tool(|call| call.set_text("***"))
                .hold_back_answers(true)
        )
        .await,
        "Done."
    );
}

#[tokio::test]
async fn rewinding_to_an_unchecked_answer_does_not_make_it_count() {
    let agent = agent(&ScriptedModel::new().text("hunter2")).check(redact).build().unwrap();
    let mut run = crashed_after(&agent.prompt("Go.").await.unwrap(), "/replied");
    run.push("More.");
    run.rewind(1).unwrap();
    assert_eq!(run.answer(), None);
    assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("***"));
}

#[tokio::test]
async fn text_streams_past_checks_that_hide_nothing() {
    let model = || ScriptedModel::new().text("Hello.");
    struct Tester;
    #[async_trait]
    impl Hooks for Tester {
        async fn check_answer(&self, _: &Answer<'_>) -> Result<Verdict, Halt> {
            Ok(Verdict::Accept)
        }

        fn holds_back(&self) -> bool {
            false
        }
    }
    struct NoCheck;
    impl Hooks for NoCheck {}
    let builders = [
        agent(&model()).hooks(Tester),
        agent(&model()).hooks(NoCheck),
        agent(&model()).hooks(std::sync::Arc::new(NoCheck)),
        agent(&model()).check(redact).hold_back_answers(false),
    ];
    for builder in builders {
        let events = watched(&builder.build().unwrap(), &mut Run::new("Go.")).await;
        assert!(events.iter().any(|event| matches!(event, Event::Replied(_))));
    }
}
