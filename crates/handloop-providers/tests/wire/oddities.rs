//! What servers really send.

use std::io::Write;

use handloop::{Deltas, Message, Model, ModelErrorKind as Kind, Request, ToolCall, Value, json};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    chat::{CHAT, delta, says, stream, written},
    server::*,
};

const SPECS: [&str; 4] = [CHAT, "openai:m", "anthropic:m", "gemini:m"];

/// A way to get the streaming of calls wrong.
#[derive(Clone, Copy, Debug)]
enum Habit {
    NewIdEachTime,
    NewIdAndNameEachTime,
    NameInPieces,
    AllArgumentsSoFar,
    SecondIndex,
}

fn pieces(habit: Habit, number: usize, arguments: &str, size: usize) -> Vec<Value> {
    let piece = |index: usize, id: &str, name: &str, arguments: &str| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    let (index, id) = (2 * number, format!("call{number}"));
    let mut pieces = match habit {
        Habit::NameInPieces => vec![piece(index, &id, "read", ""), piece(index, "", "_file", "")],
        _ => vec![piece(index, &id, "read_file", "")],
    };
    for start in (0..arguments.len()).step_by(size) {
        let end = arguments.len().min(start + size);
        let (part, new_id) = (&arguments[start..end], format!("{id}-{start}"));
        pieces.push(match habit {
            Habit::NewIdEachTime => piece(index, &new_id, "", part),
            Habit::NewIdAndNameEachTime => piece(index, &new_id, "read_file", part),
            Habit::NameInPieces => piece(index, "", "", part),
            Habit::AllArgumentsSoFar => piece(index, "", "", &arguments[..end]),
            Habit::SecondIndex => piece(index + 1, &id, "", part),
        });
    }
    pieces
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_call_is_one_call_however_it_is_streamed(
        habit in prop::sample::select(&[Habit::NewIdEachTime, Habit::NewIdAndNameEachTime, Habit::NameInPieces, Habit::AllArgumentsSoFar, Habit::SecondIndex][..]),
        texts in prop::collection::vec("[a{}\" ]{0,8}", 1..4),
        size in 1..12_usize,
    ) {
        let calls: Vec<_> = texts.iter().map(|text| json!({"a": {"a": text}}).to_string()).collect();
        let sent = calls.iter().enumerate().flat_map(|(at, call)| pieces(habit, at, call, size));
        let response = block_on(read(CHAT, stream(sent))).unwrap();
        let expected: Vec<_> = calls.iter().map(|call| format!("read_file {call}")).collect();
        prop_assert_eq!(written(&response), expected);
    }

    #[test]
    fn text_is_whole_wherever_utf16_cuts_it(text in "[a\\\\ud😀🦀é]{1,9}", size in 1..4_usize) {
        let units: Vec<_> = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let deltas = units.chunks(size).map(|units| delta(json!({"content": "@"})).replace('@', &units.concat()));
        let response = block_on(read(CHAT, Canned::events(deltas.chain(["[DONE]".into()]))));
        prop_assert_eq!(response.unwrap().message().text(), text);
    }
}

#[tokio::test]
async fn nothing_harmless_ends_a_reply() {
    for harmless in [
        ": keepalive",
        "ping",
        "null",
        "{}",
        r#"{"choices": [], "usage": {"prompt_tokens": -1, "completion_tokens": 1.5}}"#,
        r#"{"choices": null, "usage": "none", "error": {}}"#,
        r#"{"choices": [{"index": -1, "delta": {"reasoning": 0}, "finish_reason": null}]}"#,
    ] {
        let mut reply = says("Hi");
        reply.chunks.insert(1, format!("data: {harmless}\n\n").into());
        assert_eq!(read(CHAT, reply).await.unwrap().message().text(), "Hi", "{harmless}");
    }
}

fn ending_in(reason: &str) -> Canned {
    let choice = json!({"delta": {"content": "Half an"}, "finish_reason": reason});
    Canned::events([json!({ "choices": [choice] }).to_string(), "[DONE]".into()])
}

#[tokio::test]
async fn a_reply_that_broke_off_is_asked_for_again() {
    for reason in ["network_error", "ERROR", "timeout", "insufficient_system_resource"] {
        let server = Server::start([ending_in(reason), says("Whole.")]).await;
        assert_eq!(ask(&server.model(CHAT)).await.unwrap().message().text(), "Whole.");
    }
}

#[tokio::test]
async fn an_overflow_is_known_by_many_wordings_and_a_rate_limit_is_none() {
    let refusal = |message: &str| Canned::new(400, json!({"error": {"message": message}}));
    for message in [
        "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Input is too long for requested model.",
        "Range of input length should be [1, 8192]",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "Your request exceeded model token limit: 8192",
    ] {
        let error = read(CHAT, refusal(message)).await.unwrap_err();
        assert_eq!(error.kind(), Kind::ContextOverflow, "{message}");
    }
    let error = read(CHAT, ending_in("model_context_window_exceeded")).await.unwrap_err();
    assert_eq!(error.kind(), Kind::ContextOverflow);
    let error = read(CHAT, refusal("Too many tokens per minute.")).await.unwrap_err();
    assert_ne!(error.kind(), Kind::ContextOverflow);
}

#[tokio::test]
async fn a_body_that_is_compressed_unasked_is_read() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&says("Hi é").chunks.concat()).unwrap();
    let reply = Canned { status: 200, chunks: vec![packer.finish().unwrap()], ..Canned::default() };
    let response = read(CHAT, reply.header("content-encoding", "gzip")).await.unwrap();
    assert_eq!(response.message().text(), "Hi é");
}

#[tokio::test]
async fn invalid_arguments_in_a_history_go_out_as_an_empty_object() {
    let call = |arguments| {
        let message = json!({"role": "assistant", "parts": [{"content": {"tool_call": ToolCall::new("f", arguments)}}]});
        [Message::user("Hi."), serde_json::from_value(message).unwrap()]
    };
    for spec in SPECS {
        let server = Server::start([Canned::new(400, "seen")]).await;
        for arguments in ["{}", "", "{\"a\": ", "[1]", "{} {}", r#"{"a": "\ud83d"}"#] {
            let (model, history) = (server.model(spec), call(arguments));
            model.respond(Request::new(&history), Deltas::default()).await.unwrap_err();
            let seen = server.seen();
            assert_eq!(seen[seen.len() - 1].body, seen[0].body, "{spec} {arguments}");
        }
    }
}

#[tokio::test]
async fn no_piece_of_an_echoed_key_shows_wherever_the_message_is_cut() {
    let key: String = (0..41).map(|n| format!("k{n:02}Z")).collect();
    for padding in [0, 150, 290, 1850, 1990, 15_900] {
        let echo = format!("{} {key} is wrong", "x".repeat(padding));
        let as_json = json!({"error": {"message": echo}}).to_string();
        for (status, body) in [(401, &echo), (401, &as_json), (404, &echo), (200, &echo)] {
            let server = Server::start([Canned::new(status, body)]).await;
            let model = server.builder(CHAT).api_key(&key).retries(0).build().unwrap();
            let error = format!("{:?}", ask(&model).await.unwrap_err());
            assert!(!error.contains('Z') && error.len() < 2500, "{error}");
        }
    }
}
