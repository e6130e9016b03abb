//! What repeats in a stream is parsed only once. None of that may show.

use handloop::{Deltas, Message, Model, Request};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{chat::CHAT, server::*};

/// Each `@` is a JSON value.
const DELTAS: [&str; 12] = [
    r#"{"content":@}"#,
    r#"{"content":"","reasoning":@}"#,
    r#"{"reasoning_content":@,"content":null}"#,
    r#"{"reasoning_content":@,"reasoning":"same"}"#,
    r#"{"content":@,"reasoning":"both"}"#,
    r#"{"content":@,"refusal":"no"}"#,
    r#"{"content":@,"reasoning_details":[{"type":"reasoning.text","text":"so"}]}"#,
    r#"{"tool_calls":[{"index":0,"function":{"arguments":@}}]}"#,
    r#"{"tool_calls":[{"index":1,"function":{"arguments":@}}]}"#,
    r#"{"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":@}}]}"#,
    r#"{"tool_calls":[{"function":{"arguments":@}},{"index":1,"function":{"arguments":"1"}}]}"#,
    r#"{"content":"and","tool_calls":[{"index":0,"function":{"arguments":@}}]}"#,
];
const VALUES: [&str; 9] = [
    r#""""#,
    r#""a""#,
    r#""{}""#,
    r#""語\n\"\u00e9""#,
    r#" "b""#,
    "null",
    r#"[{"text":"c"}]"#,
    r#""d","refusal":"e""#,
    r#""f"#,
];
const EVENTS: [&str; 5] = [
    r#"{"choices":[{"index":0,"delta":DELTA}]}"#,
    r#"{"choices":[{"delta":DELTA}],"obfuscation":"PAD"}"#,
    r#"{"obfuscation":"PAD","choices":[{"delta":DELTA}],"usage":{"prompt_tokens":3}}"#,
    r#"{"choices":[{"index":1,"delta":DELTA}]}"#,
    r#"{"choices":[{"delta":DELTA,"finish_reason":"length"}]}"#,
];

/// The response or the kind of error, and the deltas before it.
fn decoded(events: impl IntoIterator<Item = String>) -> (String, Vec<String>) {
    let heard = std::sync::Mutex::new(Vec::new());
    let hear = |delta: handloop::Delta<'_>| heard.lock().unwrap().push(format!("{delta:?}"));
    let reply = Canned::events(events.into_iter().chain(["[DONE]".into()]));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let response = runtime.block_on(async {
        let model = Server::start([reply]).await.builder(CHAT).retries(0).build().unwrap();
        model.respond(Request::new(&[Message::user("Hi.")]), Deltas::new(&hear)).await
    });
    let response = response.map(|response| {
        let message = response.message();
        let calls: Vec<_> = message.calls().cloned().collect();
        (message.text(), message.reasoning(), calls, response.finish(), response.usage())
    });
    (format!("{:?}", response.map_err(|error| error.kind())), heard.into_inner().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn events_that_look_alike_read_as_they_do_apart(
        stretches in prop::collection::vec(
            (0..EVENTS.len(), 0..DELTAS.len(), prop::collection::vec(prop_oneof![6 => 0..4_usize, 1 => 0..VALUES.len()], 1..5)),
            1..4,
        ),
    ) {
        let mut alike = Vec::new();
        for (event, delta, values) in stretches {
            for value in values {
                let event = EVENTS[event].replace("PAD", &"x".repeat(alike.len()));
                alike.push(event.replace("DELTA", &DELTAS[delta].replace('@', VALUES[value])));
            }
        }
        let apart = alike.iter().enumerate().map(|(at, event)| format!("{{\"n\":{at},{}", &event[1..]));
        prop_assert_eq!(decoded(apart), decoded(alike));
    }
}
