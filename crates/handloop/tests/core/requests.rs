//! The hooks see every request, and what it cost.

use std::time::Duration;

use handloop::{
    AnyModel, Halt, Hooks, Loop, LoopBuilder, Message, Outgoing, Purpose, Response, Run, Stop,
    Usage, async_trait, json, testing::ScriptedModel,
};

use crate::support::*;

/// Logs the purpose of each request and then its tokens, and halts those of one purpose.
#[derive(Clone, Default)]
struct Audit {
    log: Log,
    forbidden: Option<Purpose>,
}

#[async_trait]
impl Hooks for Audit {
    async fn before_request(&self, request: &Outgoing<'_>) -> Result<(), Halt> {
        self.log.push(format!("{:?}", request.purpose()));
        if self.forbidden == Some(request.purpose()) { Err(Halt::reason("No.")) } else { Ok(()) }
    }

    async fn after_request(&self, _: &Outgoing<'_>, usage: Usage) -> Result<(), Halt> {
        // A hook that awaits has time to finish, even after a cancel.
        tokio::time::sleep(Duration::from_millis(10)).await;
        self.log.push(usage.total().unwrap());
        Ok(())
    }
}

fn costing(tokens: u64, text: &str) -> Response {
    Response::text(text).with_usage(Usage::new(tokens, 0))
}

fn crowded(model: &ScriptedModel) -> (LoopBuilder, Run) {
    let earlier = [Message::user("Talk."), Message::assistant("Blah. ".repeat(900))];
    let mut run = Run::from_messages(earlier).unwrap();
    run.push("Be brief.");
    (Loop::builder(AnyModel::new(model.clone()).with_context_window(2000)), run)
}

#[tokio::test(start_paused = true)]
async fn they_hear_of_a_compactions_a_choices_and_a_sub_agents_too() {
    let notes = || costing(1, "<notes>They talked.</notes>");
    let call = Response::call("helper", json!({"task": "Go."})).with_usage(Usage::new(10, 0));
    let model = ScriptedModel::new().response(notes()).response(notes()).response(call);
    let (builder, mut run) = crowded(&model.response(costing(20, "Done.")));
    let small = ScriptedModel::new().response(costing(100, "{}")).response(costing(200, "Helped."));
    let helper =
        Loop::builder(AnyModel::new(small).with_parameters(1)).tool(echo()).build().unwrap();
    let audit = Audit::default();
    let agent = builder.tool(helper.into_tool("helper", "Helps.")).hooks(audit.clone());
    agent.build().unwrap().run(&mut run).await.unwrap();

    let heard = json!([
        "Compaction",
        1,
        "Compaction",
        1,
        "Step",
        10,
        "Choice",
        100,
        "Step",
        200,
        "Step",
        20
    ]);
    assert_eq!((json!(audit.log.entries()), run.usage().total()), (heard, Some(332)));
}

#[tokio::test(start_paused = true)]
async fn they_hear_what_a_cancelled_request_cost() {
    let (audit, mut run) = (Audit::default(), Run::new("Go."));
    let agent = Loop::builder(ScriptedModel::new().hang()).hooks(audit.clone()).build().unwrap();
    let handle = run.handle();
    let cancel = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        handle.cancel();
    };
    assert_eq!(tokio::join!(agent.run(&mut run), cancel).0.unwrap().stop(), Stop::Cancelled);
    assert_eq!(audit.log.entries(), [json!("Step"), json!(run.usage().total().unwrap())]);
}

#[tokio::test]
async fn no_compaction_is_paid_for_once_a_hook_has_halted() {
    let guards: [fn(LoopBuilder) -> LoopBuilder; 2] = [
        |builder| builder.prepare_step(|_| Err(Halt::reason("No."))),
        |builder| builder.hooks(Audit { forbidden: Some(Purpose::Compaction), ..Audit::default() }),
    ];
    for guard in guards {
        let model = ScriptedModel::new();
        let (builder, mut run) = crowded(&model);
        let outcome = guard(builder).build().unwrap().run(&mut run).await.unwrap();
        assert_eq!((outcome.reason(), model.requests().len()), (Some("No."), 0));
    }
}
