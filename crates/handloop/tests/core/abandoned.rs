//! A request that gives no response still costs.

use std::time::Duration;

use handloop::{
    AnyModel, Budget, Delta, Deltas, Loop, Message, Model, ModelError, ModelErrorKind, Prices,
    Request, Response, Run, Stop, Summarize, Usage, async_trait, json, testing::ScriptedModel,
};

use crate::support::*;

/// It counts 150,000 tokens of input and writes 100, and then does this.
#[derive(Clone, Copy)]
enum Costly {
    Hangs,
    Fails,
    TriesAgain,
}

#[async_trait]
impl Model for Costly {
    async fn respond(&self, _: Request<'_>, deltas: Deltas<'_>) -> Result<Response, ModelError> {
        deltas.send(Delta::Counted(Usage::new(150_000, 1)));
        deltas.text(&"abc".repeat(100));
        match self {
            Self::Hangs => std::future::pending().await,
            Self::Fails => Err(ModelError::new(ModelErrorKind::Network, "cut")),
            Self::TriesAgain => {
                deltas.reset();
                Ok(Response::text("Done.").with_usage(Usage::new(0, 0)))
            }
        }
    }
}

fn priced(model: impl Model) -> AnyModel {
    AnyModel::new(model).with_prices(Prices::per_million(2.0, 10.0))
}

async fn cancelled(agent: &Loop, run: &mut Run) {
    let handle = run.handle();
    let stop = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        handle.cancel();
    };
    assert_eq!(tokio::join!(agent.run(run), stop).0.unwrap().stop(), Stop::Cancelled);
}

#[track_caller]
fn assert_charged(run: &Run) {
    let usage = reloaded(run).usage();
    assert_eq!((usage.input, usage.output, usage.cost()), (Some(150_000), Some(100), Some(0.301)));
}

#[tokio::test(start_paused = true)]
async fn a_stop_button_escapes_no_budget() {
    for budget in [Budget::new().with_tokens(100_000), Budget::new().with_cost(0.25)] {
        let agent = Loop::builder(priced(Costly::Hangs)).budget(budget).build().unwrap();
        let mut run = Run::new("Go.");
        cancelled(&agent, &mut run).await;
        assert_charged(&run);
        run.push("Again.");
        let stop = agent.run(&mut run).await.unwrap().stop();
        assert!(matches!(stop, Stop::TokenBudget | Stop::CostBudget), "{stop}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_a_retry_a_deadline_and_a_dropped_future_are_charged_too() {
    let in_a_second = Budget::new().with_time(Duration::from_secs(1));
    for model in [Costly::Fails, Costly::TriesAgain, Costly::Hangs] {
        let mut run = Run::new("Go.");
        let _ =
            Loop::builder(priced(model)).budget(in_a_second).build().unwrap().run(&mut run).await;
        assert_charged(&run);
    }
    let (agent, mut run) = (Loop::builder(priced(Costly::Hangs)).build().unwrap(), Run::new("Go."));
    tokio::time::timeout(Duration::from_secs(1), agent.run(&mut run)).await.unwrap_err();
    run.handle().cancel();
    agent.run(&mut run).await.unwrap();
    assert_charged(&run);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_charges_the_parent_for_its_sub_agents_request() {
    let helper =
        Loop::builder(priced(Costly::Hangs)).build().unwrap().into_tool("helper", "Helps.");
    let model = ScriptedModel::new().call("helper", json!({"task": "Go."}));
    let mut run = Run::new("Go.");
    cancelled(&agent(&model).tool(helper).build().unwrap(), &mut run).await;
    assert_charged(&run);
}

#[tokio::test(start_paused = true)]
async fn without_a_count_a_request_and_a_summary_are_estimated_and_a_refused_one_is_free() {
    let mut run = Run::new("x".repeat(30_000));
    cancelled(&Loop::builder(ScriptedModel::new().hang()).build().unwrap(), &mut run).await;
    assert!((10_000..10_100).contains(&run.usage().input.unwrap()));

    let small = AnyModel::new(ScriptedModel::new()).with_context_window(2000);
    let agent =
        Loop::builder(small).compactor(Summarize::new().with_model(ScriptedModel::new().hang()));
    let mut run =
        Run::from_messages([Message::user("Talk."), Message::assistant("Blah. ".repeat(900))])
            .unwrap();
    run.push("Go on.");
    cancelled(&agent.build().unwrap(), &mut run).await;
    assert!(run.usage().input > Some(500));

    let refusing = ScriptedModel::new().error(ModelError::new(ModelErrorKind::Auth, "no key"));
    let error = Loop::builder(refusing).build().unwrap().prompt("Go.").await.unwrap_err();
    assert_eq!(error.into_run().unwrap().usage(), Usage::default());
}
