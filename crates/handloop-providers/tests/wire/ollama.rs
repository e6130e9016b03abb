//! Ollama, which cuts prompts and ignores the tool choice.

use handloop::{
    AnyModel, Deltas, Loop, Message, Model, ModelErrorKind, Request, Settings, ToolOutput, Value,
    json, tool_fn,
};
use handloop_providers::Provider;

use crate::{chat, server::*};

fn loaded(window: u64) -> Canned {
    Canned::new(200, json!({"models": [{"name": "m:latest", "context_length": window}]}))
}

fn listed(size: &str) -> Canned {
    Canned::new(200, json!({"models": [{"name": "m:latest", "details": {"parameter_size": size}}]}))
}

fn counted(tokens: u64) -> Canned {
    let choice = json!({"message": {"content": "Hi."}, "finish_reason": "stop"});
    Canned::new(200, json!({"choices": [choice], "usage": {"prompt_tokens": tokens}}))
}

#[tokio::test]
async fn a_prompt_that_may_be_cut_is_an_overflow() {
    let (idle, absent) = (Canned::new(200, json!({"models": []})), Canned::new(404, "no"));
    for (replies, fits, window) in [
        (vec![loaded(4096)], false, Some(4096)),
        (vec![idle.clone(), counted(4096), loaded(4096)], false, Some(4096)),
        (vec![idle, counted(9000), loaded(32_768)], true, Some(32_768)),
        (vec![absent.clone(), counted(4096), absent.clone()], false, None),
        (vec![absent.clone(), counted(9000), absent], true, None),
    ] {
        let server = Server::start(replies).await;
        let (model, messages) = (server.model("ollama:m"), [Message::user("word ".repeat(8000))]);
        let result = model.respond(Request::new(&messages), Deltas::default()).await;
        assert_eq!((result.is_ok(), model.info().context_window()), (fits, window));
        assert_mentions(&server.seen()[0].head, &["GET /api/ps "]);
        if let Err(error) = result {
            assert_eq!(error.kind(), ModelErrorKind::ContextOverflow);
            assert_mentions(error, &["OLLAMA_CONTEXT_LENGTH"]);
        }
    }
}

#[tokio::test]
async fn prose_that_nearly_fills_the_window_goes_through() {
    let server = Server::start([listed("8B"), loaded(4096), counted(2900), loaded(4096)]).await;
    let agent = Loop::builder(server.model("ollama:m")).build().unwrap();
    assert_eq!(agent.prompt("word ".repeat(2600)).await.unwrap().answer(), Some("Hi."));
}

#[tokio::test]
async fn a_count_that_does_not_grow_with_dense_results_shows_a_cut() {
    let call = |tokens: u64| {
        let call = json!({"id": "a", "function": {"name": "digits", "arguments": "{}"}});
        let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
        Canned::new(200, json!({"choices": [choice], "usage": {"prompt_tokens": tokens}}))
    };
    let window = || loaded(4096);
    let replies =
        [listed("8B"), call(50), window(), call(3200), window(), window(), counted(3150), window()];
    let server = Server::start(replies.into_iter().chain([counted(3150)])).await;
    let digits =
        tool_fn("digits", "Gives.", async |_: Value| Ok(ToolOutput::text("7".repeat(3100))));
    // Otherwise the loop would compact of its own accord.
    let model = AnyModel::new(server.model("ollama:m")).with_context_window(100_000);
    let agent = Loop::builder(model).tool(digits).build().unwrap();
    agent.prompt("Go.").await.unwrap();
    let last = server.seen().into_iter().rfind(|seen| seen.head.starts_with("POST")).unwrap();
    assert!(server.seen()[6].text.matches('7').count() >= 6200);
    assert!(last.text.matches('7').count() < 6200, "the loop compacted, and asked again");
}

#[tokio::test]
async fn the_last_step_is_shown_no_tools() {
    let server =
        Server::start([listed("8B"), chat::calls("a", "echo", json!({})), chat::says("Done.")])
            .await;
    let agent = Loop::builder(server.model("ollama:m")).tool(echo()).max_steps(2);
    agent.build().unwrap().prompt("Go.").await.unwrap();
    let has_tools = server.seen().into_iter().skip(1).map(|seen| seen.body["tools"].is_array());
    assert_eq!(has_tools.collect::<Vec<_>>(), [true, false]);
}

#[tokio::test]
async fn a_server_says_once_that_its_model_is_small_and_is_told_the_choice_in_words() {
    let of_llama_cpp =
        Canned::new(200, json!({"data": [{"id": "x", "meta": {"n_params": 3_075_098_624_u64}}]}));
    for (spec, size, path, choice) in [
        ("ollama:m", listed("134.52M"), "GET /api/tags ", Value::Null),
        ("llamacpp:m", of_llama_cpp, "GET /v1/models ", "required".into()),
    ] {
        let [echo_it, none] =
            ["echo", "none"].map(|name| chat::says(&json!({ "function": name }).to_string()));
        let server = Server::start([
            size,
            echo_it,
            chat::calls("a", "echo", json!({})),
            none,
            chat::says("Done."),
        ])
        .await;
        let agent = Loop::builder(server.model(spec)).tool(echo()).build().unwrap();
        assert_eq!(agent.prompt("Go.").await.unwrap().answer(), Some("Done."));
        let seen = server.seen();
        assert_mentions(&seen[0].head, &[path]);
        assert!(seen[1].body["tools"].is_array() && seen[1].body["response_format"].is_object());
        assert_eq!(seen[2].body["tool_choice"], choice);
        assert_eq!(seen[2].body["messages"][1]["content"], "Call `echo` now.");
    }
}

fn real() -> Provider {
    let url = std::env::var("HANDLOOP_TEST_OLLAMA").expect("set HANDLOOP_TEST_OLLAMA");
    assert!(url.starts_with("http://127.0.0.1:"));
    Provider::builder("ollama:small").base_url(url).build().unwrap()
}

#[tokio::test]
#[ignore = "needs a real Ollama with a window of 2,048 tokens: .ci/full ollama"]
async fn on_ollama_a_run_keeps_its_instructions_or_says_why_not() {
    let settings = Settings::new().with_temperature(0.0).with_max_output_tokens(40);
    let agent = Loop::builder(real()).settings(settings).tool(echo());
    let agent = agent.instructions("Your name is Quill.").max_steps(1).build().unwrap();
    // The first finds the model not yet loaded, and so learns of the window only afterwards.
    for _ in 0..2 {
        let error = agent.prompt("Sheep graze on the hill. ".repeat(500)).await.unwrap_err();
        assert_mentions(format!("{error:?}"), &["2048 tokens", "OLLAMA_CONTEXT_LENGTH"]);
    }
    let run = agent.prompt("Call echo with your name.").await.unwrap();
    assert!(run.answer().is_some_and(|answer| !answer.is_empty()), "{run:#?}");
}

#[tokio::test]
#[ignore = "needs a real Ollama with a window of 2,048 tokens: .ci/full ollama"]
async fn on_ollama_a_prompt_that_fits_is_not_refused_when_it_is_cached() {
    let settings = Settings::new().with_temperature(0.0).with_max_output_tokens(5);
    let agent = Loop::builder(real()).settings(settings).max_steps(1).build().unwrap();
    for _ in 0..2 {
        let run = agent.prompt("Sheep graze on the hill. ".repeat(130)).await.unwrap();
        assert!(run.usage().input > Some(700));
    }
}
