//! A result that the host supplies passes `after_tool`.

use handloop::{
    Halt, Journal, Loop, LoopBuilder, MemoryJournal, Run, Stop, ToolOutput, WithContext, json,
    testing::ScriptedModel, tool_fn,
};

use crate::support::*;

fn waiting(model: &ScriptedModel) -> LoopBuilder {
    let wait = tool_fn("page", "Waits.", async |WithContext((), context)| Err(context.suspend()));
    agent(model).tool(wait)
}

fn redacting(builder: LoopBuilder) -> Loop {
    let redact =
        builder.after_tool(|call| call.set_text(call.output().as_text().replace("hunter2", "***")));
    redact.build().unwrap()
}

fn supply(run: &mut Run, output: impl Into<ToolOutput>) {
    run.supply(run.held().next().unwrap().id(), output).unwrap();
}

#[tokio::test]
async fn no_model_reads_it_unchecked_however_it_came() {
    let ways: [fn(&mut Run); 4] = [
        |run| supply(run, "It is hunter2."),
        |run| run.fail(run.held().next().unwrap().id(), "It is hunter2.").unwrap(),
        |run| {
            supply(run, "It is hunter2.");
            run.push("And now?");
        },
        |run| {
            supply(run, "It is hunter2.");
            *run = reloaded(run);
        },
    ];
    for way in ways {
        let model = ScriptedModel::new().call("page", "{}").text("Done.");
        let agent = redacting(waiting(&model));
        let mut run = agent.prompt("Go.").await.unwrap();
        way(&mut run);
        agent.run(&mut run).await.unwrap();
        assert_mentions(&format!("{:?}", model.requests()[1].messages), &["It is ***."]);
        assert!(
            !json!([stored(&reloaded(&run)), agent.recap(&run)]).to_string().contains("hunter2")
        );
    }
}

#[tokio::test]
async fn the_journal_has_it_unchecked_only_if_the_host_saved_it() {
    for saves in [false, true] {
        let agent = redacting(waiting(&ScriptedModel::new().call("page", "{}")));
        let journal = MemoryJournal::default();
        let mut run = agent.prompt("Go.").await.unwrap();
        run.keep_in(journal.clone()).await.unwrap();
        supply(&mut run, ToolOutput::text("hunter2").ending_run());
        if saves {
            run.save().await.unwrap();
        }
        assert_eq!(agent.run(&mut run).await.unwrap().answer(), Some("***"));
        assert_eq!(json!(journal.read(0).await.unwrap()).to_string().contains("hunter2"), saves);
        let run = Run::open(journal).await.unwrap();
        assert!(!json!([run.messages(), agent.recap(&run)]).to_string().contains("hunter2"));
    }
}

#[tokio::test]
async fn a_hook_can_halt_on_it_and_a_sub_agents_passes_its_parents_hooks() {
    let halting =
        waiting(&ScriptedModel::new().call("page", "{}")).after_tool(|_| Err(Halt::reason("No.")));
    let halting = halting.build().unwrap();
    let mut run = halting.prompt("Go.").await.unwrap();
    supply(&mut run, "Anything.");
    assert_eq!(halting.run(&mut run).await.unwrap().stop(), Stop::Halted);

    let inner = ScriptedModel::new().call("page", "{}").text("Done.");
    let helper = waiting(&inner).build().unwrap().into_tool("helper", "Helps.");
    let outer = ScriptedModel::new().call("helper", json!({"task": "Go."})).text("Done.");
    let parent = redacting(agent(&outer).tool(helper));
    let mut run = parent.prompt("Go.").await.unwrap();
    supply(&mut run, "hunter2");
    parent.run(&mut run).await.unwrap();
    assert_eq!(inner.requests()[1].last_results()[0].text(), "***");
}
