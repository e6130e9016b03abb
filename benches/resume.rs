//! Checks that opening a journal takes linear time: `cargo bench --bench resume`.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use handloop::{
    Deltas, FileJournal, Loop, Model, ModelError, Request, Response, Run, Value, async_trait, json,
    tool_fn,
};

struct Busy;

#[async_trait]
impl Model for Busy {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        Ok(Response::call("fill", json!({"n": request.messages().len()})))
    }
}

/// The median time to open a run of this many steps, each with a result of 2 KB.
async fn time(steps: u32) -> Duration {
    let fill = tool_fn("fill", "Fills.", async |_: Value| Ok("x".repeat(2000).into()));
    let agent = Loop::builder(Busy).tool(fill).max_steps(steps).build().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    agent
        .prompt("Go.")
        .await
        .unwrap()
        .keep_in(FileJournal::open(&file).await.unwrap())
        .await
        .unwrap();
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        let run = Run::open(FileJournal::open(&file).await.unwrap()).await.unwrap();
        times.push(started.elapsed());
        assert_eq!(run.replies().count(), steps as usize);
    }
    times.sort();
    times[2]
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (short, long) = (time(1000).await, time(10_000).await);
    let ratio = long.div_duration_f64(short);
    println!("1,000 steps: {short:.1?}; 10,000 steps: {long:.1?}; ratio {ratio:.1}");
    if ratio <= 20.0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
