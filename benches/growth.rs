//! What a step costs with thousands of tools, and a check after a thousand turns: `cargo bench --bench growth`.

use std::time::{Duration, Instant};

use handloop::{
    Deltas, Effect, Loop, Model, ModelError, Request, Response, Role, Run, Value, async_trait,
    json, testing::ScriptedModel, tool_fn,
};
use handloop_agents::Grounded;

const STEPS: u32 = 200;
const TURNS: usize = 1000;

/// Calls `t0` at every step, or else once in each turn.
struct Calling {
    always: bool,
}

#[async_trait]
impl Model for Calling {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        let has_result = request.messages().last().is_some_and(|last| last.role() == Role::Tool);
        if has_result && !self.always {
            return Ok(Response::text("Done."));
        }
        Ok(Response::call("t0", json!({"n": request.messages().len()})))
    }
}

async fn step_with_source(count: usize) -> anyhow::Result<Duration> {
    let tool = |n| tool_fn(format!("t{n}"), "Does it.", async |_: Value| Ok("done".into()));
    let tools: Vec<_> = (0..count).map(tool).collect();
    let builder = Loop::builder(Calling { always: true }).tool_source(move || tools.clone());
    let agent = builder.max_steps(STEPS).build()?;
    let started = Instant::now();
    agent.prompt("Go.").await?;
    Ok(started.elapsed() / STEPS)
}

/// Each turn has a result of 70 numbered lines, and the answer has 100 names and a citation.
async fn check_after_many_turns() -> anyhow::Result<Duration> {
    let read = tool_fn("t0", "Reads.", async |arguments: Value| {
        let line = |n| format!("lib.py:{n}: name_{n} = compute(value_{}, limit)\n", arguments["n"]);
        Ok((0..70).map(line).collect::<String>().into())
    });
    let builder = Loop::builder(Calling { always: false }).tool(read.with_effect(Effect::Read));
    let (agent, mut run) = (builder.build()?, Run::default());
    for _ in 0..TURNS {
        run.push("Read on.");
        agent.run(&mut run).await?;
    }
    let names: String = (0..100).map(|n| format!("name_{} ", n % 70 + n / 70 * 1000)).collect();
    let model = ScriptedModel::new().text(format!("See lib.py:3, with {names}"));
    let agent = agent.to_builder().model(model).hooks(Grounded::only_citations()).build()?;
    run.push("Which?");
    let started = Instant::now();
    anyhow::ensure!(agent.run(&mut run).await?.answer().is_some(), "the answer was sent back");
    Ok(started.elapsed())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    for count in [500, 5000] {
        println!("a step with a source of {count} tools: {:.2?}", step_with_source(count).await?);
    }
    println!("`Grounded` after {TURNS} turns: {:.2?}", check_after_many_turns().await?);
    Ok(())
}
