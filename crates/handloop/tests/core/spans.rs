use std::{
    io,
    sync::{Arc, Mutex},
};

use handloop::{Response, ToolError, Usage, json, testing::ScriptedModel, tool_fn};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::*;

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn traced(content: bool) -> String {
    let buffer = Buffer::default();
    let writer = buffer.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || writer.clone());
    let _guard = tracing::subscriber::set_default(subscriber.finish());
    // With a single subscriber, tracing lets another test's thread decide which spans are wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(io::sink).finish());

    let doomed = tool_fn("doomed", "Fails.", async |()| Err(ToolError::fatal("hunter2")));
    let first = Response::call("echo", json!({"say": "private"})).with_usage(Usage::new(11, 7));
    let model = ScriptedModel::new().response(first).call("doomed", "{}");
    agent(&model)
        .tool(doomed)
        .trace_content(content)
        .build()
        .unwrap()
        .prompt("private")
        .await
        .unwrap_err();
    String::from_utf8(buffer.0.lock().unwrap().clone()).unwrap()
}

#[tokio::test]
async fn spans_cover_the_run_the_model_and_the_tool_without_content() {
    let log = traced(false).await;
    assert_mentions(
        &log,
        &[
            "invoke_agent{",
            ":chat{",
            ":execute_tool{",
            "input_tokens=11",
            r#"gen_ai.tool.name="echo""#,
        ],
    );
    assert!(!log.contains("private") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
async fn content_is_traced_on_request_but_never_a_fatal_cause() {
    let log = traced(true).await;
    assert!(log.contains("private") && !log.contains("hunter2"), "{log}");
}
