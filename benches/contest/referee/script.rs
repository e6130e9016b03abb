//! The replies, as OpenAI streams them: each event is an HTTP chunk of its own.

use std::fmt::Write;

use work::Work;

const ARGUMENT_DELTA_BYTES: usize = 20;
const HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

/// The whole HTTP response for a step, counted from 1.
pub fn reply(work: Work, step: usize) -> Vec<u8> {
    let mut stream = Stream(HEAD.into());
    if step < work.steps {
        let function = format!(r#"{{"name":"{}","arguments":""}}"#, work::TOOL);
        let call =
            format!(r#"{{"index":0,"id":"call_{step}","type":"function","function":{function}}}"#);
        stream.delta(
            &format!(r#"{{"role":"assistant","content":null,"tool_calls":[{call}]}}"#),
            "null",
        );
        let arguments = format!(r#"{{"step":{step},"text":"{}"}}"#, work.text());
        for piece in arguments.as_bytes().chunks(ARGUMENT_DELTA_BYTES) {
            let piece = String::from_utf8_lossy(piece);
            let call = format!(r#"{{"index":0,"function":{{"arguments":{piece:?}}}}}"#);
            stream.delta(&format!(r#"{{"tool_calls":[{call}]}}"#), "null");
        }
        stream.delta("{}", r#""tool_calls""#);
    } else {
        stream.delta(r#"{"role":"assistant","content":""}"#, "null");
        (0..work.words)
            .for_each(|_| stream.delta(&format!(r#"{{"content":"{}"}}"#, work::WORD), "null"));
        stream.delta("{}", r#""stop""#);
    }
    let (input, total) = (step * 600, step * 600 + 20);
    stream.chunk(&format!(
        r#"[],"usage":{{"prompt_tokens":{input},"completion_tokens":20,"total_tokens":{total}}}"#
    ));
    stream.event("[DONE]");
    (stream.0 + "0\r\n\r\n").into()
}

struct Stream(String);

impl Stream {
    fn delta(&mut self, delta: &str, finish: &str) {
        self.chunk(&format!(r#"[{{"index":0,"delta":{delta},"finish_reason":{finish}}}]"#));
    }

    fn chunk(&mut self, choices: &str) {
        let about = r#""id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"script""#;
        self.event(&format!(r#"{{{about},"choices":{choices}}}"#));
    }

    fn event(&mut self, data: &str) {
        let event = format!("data: {data}\n\n");
        write!(self.0, "{:x}\r\n{event}\r\n", event.len()).unwrap();
    }
}
