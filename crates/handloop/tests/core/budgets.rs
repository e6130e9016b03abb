use std::time::Duration;

use handloop::{
    AnyModel, Budget, Deltas, ErrorKind, Fallback, Loop, Model, ModelError, ModelErrorKind, Prices,
    Request, Response, Status, Stop, ToolChoice, Usage, async_trait, json, testing::ScriptedModel,
};

use crate::support::*;

/// Calls a tool for as long as it may, taking 10 s and 1,000 tokens each time.
struct Spender(&'static str);

#[async_trait]
impl Model for Spender {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        tokio::time::sleep(Duration::from_secs(10)).await;
        let response = match request.tool_choice() {
            ToolChoice::None => Response::text("So far."),
            _ => Response::call(self.0, json!({"n": request.messages().len()})),
        };
        Ok(response.with_usage(Usage::new(900, 100)))
    }
}

async fn spend(tool: &'static str, budget: Budget) -> handloop::Run {
    let model = AnyModel::new(Spender(tool)).with_prices(Prices::per_million(100.0, 100.0));
    finish(Loop::builder(model).tools([echo(), never("wait")]).budget(budget)).await
}

#[tokio::test(start_paused = true)]
async fn each_budget_is_kept_named_and_leaves_room_for_an_answer() {
    let run = spend("echo", Budget::new().with_tokens(6000)).await;
    assert_eq!(
        (stop(&run), run.answer(), run.usage().total()),
        (Stop::TokenBudget, Some("So far."), Some(5000))
    );
    let run = spend("echo", Budget::new().with_cost(0.6)).await;
    assert_eq!(
        (stop(&run), run.answer(), run.usage().cost()),
        (Stop::CostBudget, Some("So far."), Some(0.5))
    );
    let run = spend("echo", Budget::new().with_calls(3)).await;
    assert_eq!(
        (stop(&run), run.answer(), results(&run).len()),
        (Stop::CallBudget, Some("So far."), 3)
    );
    for tool in ["echo", "wait"] {
        let run = spend(tool, Budget::new().with_time(Duration::from_secs(60))).await;
        assert_eq!(
            (stop(&run), run.answer(), run.elapsed().as_secs()),
            (Stop::TimeBudget, Some("So far."), 50)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn without_room_for_an_answer_the_run_just_stops() {
    let run = spend("echo", Budget::new().with_tokens(1500)).await;
    assert_eq!((stop(&run), run.answer(), run.replies().count()), (Stop::TokenBudget, None, 1));
    let run = spend("echo", Budget::new().with_time(Duration::from_secs(4))).await;
    assert_eq!((stop(&run), run.answer(), run.elapsed().as_secs()), (Stop::TimeBudget, None, 4));
}

#[tokio::test]
async fn the_call_budget_is_exact_within_a_step() {
    let model = ScriptedModel::new().response(calls(&["echo"; 3])).text("Done.");
    let run = finish(agent(&model).budget(Budget::new().with_calls(2))).await;
    assert_eq!(statuses(&run), [Status::Ok, Status::Ok, Status::Skipped]);
}

#[tokio::test]
async fn a_token_budget_holds_without_counts_and_limits_the_reply() {
    let model = busy(30);
    let run = finish(agent(&model).budget(Budget::new().with_tokens(500))).await;
    assert_eq!(stop(&run), Stop::TokenBudget);
    assert!(
        model.requests().iter().all(|request| request.settings.max_output_tokens.unwrap() < 500)
    );
}

#[tokio::test]
async fn a_cost_budget_without_prices_is_an_error() {
    let agent = agent(&busy(1)).budget(Budget::new().with_cost(1.0)).build().unwrap();
    assert_eq!(agent.prompt("Go.").await.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn a_fallback_moves_on_after_an_outage_and_pays_that_models_price() {
    let failing = |kind| ScriptedModel::new().error(ModelError::new(kind, "no"));
    let mut usage = Usage::new(1_000_000, 1_000_000);
    usage.cached_input = Some(500_000);
    let spare = || {
        let model = ScriptedModel::new().response(Response::text("Hi.").with_usage(usage));
        AnyModel::new(model)
            .with_prices(Prices::per_million(2.0, 8.0).with_cache(0.5, 3.0))
            .with_context_window(99)
    };
    let model = Fallback::new(failing(ModelErrorKind::Overloaded))
        .or(failing(ModelErrorKind::Network))
        .or(spare());
    assert_eq!(model.info().context_window(), Some(99));
    let run = finish(Loop::builder(model)).await;
    assert_eq!((run.replies().next().unwrap().fallbacks(), run.usage().cost()), (2, Some(9.25)));

    let model = Fallback::new(failing(ModelErrorKind::Auth)).or(spare());
    assert!(Loop::builder(model).build().unwrap().prompt("Go.").await.is_err());
}

#[tokio::test]
async fn a_read_that_runs_again_after_a_crash_counts_once() {
    let agent = Loop::builder(ByStep(vec![calls(&["echo"])])).tool(echo());
    let agent = agent.budget(Budget::new().with_calls(2)).build().unwrap();
    let mut run = crashed_after(&agent.prompt("Go.").await.unwrap(), "/started");
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::Answered);
}

#[tokio::test]
async fn time_is_kept_back_for_the_slowest_reply_and_never_runs_backwards() {
    let mut records =
        stored(&crashed_after(&finish(agent(&busy(2).text("Done."))).await, "/finished"));
    records[2]["replied"]["took_us"] = 30_000_000.into();
    records[2]["replied"]["at_us"] = 30_000_000.into();
    let mut run = load(&records).unwrap();
    assert_eq!(run.elapsed().as_secs(), 30);
    let budget = Budget::new().with_time(Duration::from_secs(100));
    let agent = agent(&ScriptedModel::new().text("So far.")).budget(budget).build().unwrap();
    assert_eq!(agent.run(&mut run).await.unwrap().stop(), Stop::TimeBudget);
}

#[tokio::test]
async fn what_a_sub_agent_or_a_summary_spends_is_the_runs() {
    let budget = Budget::new().with_tokens(50_000);
    let costly =
        ScriptedModel::new().response(Response::text("Hi.").with_usage(Usage::new(60_000, 1)));
    let helper = Loop::builder(costly).build().unwrap().into_tool("helper", "Helps.");
    let model = ByStep(vec![Response::call("helper", json!({"task": "Help."}))]);
    assert_eq!(
        stop(&finish(Loop::builder(model).tool(helper).budget(budget)).await),
        Stop::TokenBudget
    );

    let mut records = stored(&handloop::Run::new("Go."));
    records.push(json!({"compacted": {
        "pieces": [{"kept": [0, 1]}], "usage": Usage::new(60_000, 1), "before_tokens": 9, "after_tokens": 9,
    }}));
    let agent = agent(&busy(1)).budget(budget).build().unwrap();
    assert_eq!(agent.run(&mut load(&records).unwrap()).await.unwrap().stop(), Stop::TokenBudget);
}

#[tokio::test(start_paused = true)]
async fn a_write_does_not_start_when_the_time_is_all_but_gone() {
    struct Slow;
    #[handloop::async_trait]
    impl handloop::Hooks for Slow {
        async fn before_tool(
            &self,
            _: &mut handloop::BeforeTool<'_>,
        ) -> Result<handloop::Permission, handloop::Halt> {
            tokio::time::sleep(Duration::from_millis(59_999)).await;
            Ok(handloop::Permission::Allow)
        }
    }
    let log = Log::default();
    let agent = Loop::builder(ByStep(vec![calls(&["write"])])).tool(log.tool("write")).hooks(Slow);
    let run = finish(agent.budget(Budget::new().with_time(Duration::from_secs(60)))).await;
    assert_eq!((statuses(&run), log.entries().len()), (vec![Status::Skipped], 0));
    assert_mentions(results(&run)[0].text(), &["time"]);
}
