//! What runs for each step, delta and line: `cargo bench --bench hot_paths`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};

use criterion::{Criterion, Throughput};
use handloop::{
    Deltas, Loop, Message, Model, ModelError, Request, Response, Scratch, Value, async_trait, json,
    tool_fn,
};
use handloop_providers::Provider;
use tokio::runtime::Runtime;

const STEPS: u32 = 100;
const DELTAS: usize = 10_000;

/// Each protocol's event for one delta, and its last event.
const PROTOCOLS: [(&str, &str, &str); 4] = [
    ("openai-chat", r#"{"id":"1","choices":[{"index":0,"delta":{"content":"word "}}]}"#, "[DONE]"),
    (
        "openai",
        r#"{"type":"response.output_text.delta","item_id":"1","output_index":0,"delta":"word "}"#,
        r#"{"type":"response.completed","response":{"status":"completed","output":[]}}"#,
    ),
    (
        "anthropic",
        r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"word "}}"#,
        r#"{"type":"message_stop"}"#,
    ),
    (
        "gemini",
        r#"{"candidates":[{"content":{"role":"model","parts":[{"text":"word "}]}}]}"#,
        r#"{"candidates":[{"finishReason":"STOP"}]}"#,
    ),
];

/// Writes a call in this way, with a new number each time.
struct Calling(fn(usize) -> Response);

#[async_trait]
impl Model for Calling {
    async fn respond(&self, request: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        Ok(self.0(request.messages().len()))
    }
}

fn steps(criterion: &mut Criterion, runtime: &Runtime) {
    let mut group = criterion.benchmark_group("step");
    group.throughput(Throughput::Elements(STEPS.into()));
    for (name, model) in [
        ("native", Calling(|n| Response::call("fill", json!({ "n": n })))),
        ("repaired", Calling(|n| Response::call("Fill", format!("{{'n': {n},}}")))),
        (
            "rescued",
            Calling(|n| {
                Response::text(format!(
                    r#"<tool_call>{{"name": "fill", "arguments": {{"n": {n}}}}}</tool_call>"#
                ))
            }),
        ),
    ] {
        let fill = tool_fn("fill", "Fills.", async |_: Value| Ok("x".repeat(2048).into()));
        let agent = Loop::builder(model).tool(fill).max_steps(STEPS).last_step_answers(false);
        let agent = agent.build().unwrap();
        let run = || runtime.block_on(agent.prompt("Go.")).unwrap();
        assert_eq!(run().messages().iter().flat_map(Message::results).count(), STEPS as usize);
        group.bench_function(name, |bencher| bencher.iter(run));
    }
}

/// A model on loopback that gives every request these events.
fn served(provider: &str, events: &[&str]) -> Provider {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            while let Some(length) = content_length(&mut stream) {
                std::io::copy(&mut stream.by_ref().take(length), &mut std::io::sink()).unwrap();
                stream.get_mut().write_all(reply.as_bytes()).unwrap();
            }
        }
    });
    Provider::builder(&format!("{provider}:script")).base_url(url).api_key("dummy").build().unwrap()
}

fn content_length(stream: &mut impl BufRead) -> Option<u64> {
    let head = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last()
}

fn adapters(criterion: &mut Criterion, runtime: &Runtime) {
    let turn =
        |at| [Message::user("A \"line\".\n".repeat(200)), Message::assistant(format!("{at}"))];
    let history: Vec<_> = (0..500).flat_map(turn).collect();
    for (name, delta, last) in PROTOCOLS {
        let mut group = criterion.benchmark_group(name);
        let ask = |model: &Provider, request| {
            runtime.block_on(model.respond(request, Deltas::default())).unwrap()
        };
        let (brief, scratch) = (served(name, &[last]), Scratch::default());
        let request = Request::new(&history).with_scratch(&scratch);
        group.bench_function("send 1 MB of history again", |bencher| {
            bencher.iter(|| ask(&brief, request))
        });

        let wordy = served(name, &[vec![delta; DELTAS], vec![last]].concat());
        group.throughput(Throughput::Elements(DELTAS as u64));
        group.bench_function("deltas", |bencher| {
            bencher.iter(|| ask(&wordy, Request::new(&history[..1])))
        });
    }
}

fn search(criterion: &mut Criterion, runtime: &Runtime) {
    let crates = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates");
    let tool = handloop_fs::Workspace::open(crates).unwrap().search_files();
    let mut group = criterion.benchmark_group("search");
    for (name, pattern) in [("matches", "fn respond"), ("closest lines", "respond_with_deltas")] {
        let call = || runtime.block_on(tool.call(json!({ "pattern": pattern }))).unwrap();
        group.bench_function(name, |bencher| bencher.iter(call));
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut criterion = Criterion::default().configure_from_args();
    for bench in [steps, adapters, search] {
        bench(&mut criterion, &runtime);
    }
    criterion.final_summary();
}
