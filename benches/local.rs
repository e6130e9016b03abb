//! The embedded model's start-up time, speed and memory: `cargo bench --bench local`.

use std::{sync::OnceLock, time::Instant};

use handloop::{Delta, Deltas, Message, Model, Request, Settings};
use handloop_local::LocalModel;

/// The seconds to the first token and after it, and the tokens read and written.
async fn time(model: &LocalModel, prompt: String, limit: u64) -> [f64; 4] {
    let (started, first) = (Instant::now(), OnceLock::new());
    let mark = |_: Delta<'_>| _ = first.get_or_init(Instant::now);
    let (messages, settings) =
        ([Message::user(prompt)], Settings::new().with_max_output_tokens(limit));
    let response =
        model.respond(Request::new(&messages).with_settings(&settings), Deltas::new(&mark));
    let usage = response.await.unwrap().usage();
    let (first, read) = (first.get().unwrap(), usage.input.unwrap() - usage.cached_input.unwrap());
    [
        (*first - started).as_secs_f64(),
        first.elapsed().as_secs_f64(),
        read as f64,
        usage.output.unwrap() as f64,
    ]
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let source = std::env::var("SOURCE").unwrap_or(LocalModel::DEFAULT.into());
    let started = Instant::now();
    let model = LocalModel::builder().source(source).load().await.unwrap();
    time(&model, "Name a colour.".into(), 1).await;
    println!("start to first token: {:.1?}", started.elapsed());

    // `PROMPT_LINES=700` nearly fills the window, which is when memory is highest.
    let lines = std::env::var("PROMPT_LINES").map_or(45, |lines| lines.parse().unwrap());
    for topic in ["rivers", "bread", "bees"] {
        let filler = "This line is here to make the prompt longer.\n".repeat(lines);
        let prompt = format!("About {topic}.\n{filler}Now write a long essay about {topic}.");
        let [reading, writing, read, written] = time(&model, prompt, 41).await;
        let (prompt_speed, speed) = (read / reading, (written - 1.0) / writing);
        println!("{read} prompt tokens at {prompt_speed:.0}/s, {written} written at {speed:.1}/s");
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter(|line| line.starts_with("VmHWM")).for_each(|line| println!("{line}"));
}
