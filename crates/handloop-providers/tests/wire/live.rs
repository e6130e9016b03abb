//! A real model, on the loopback server whose address is in `HANDLOOP_TEST_URL`.

use handloop::{Settings, prelude::*};
use handloop_providers::Provider;

use crate::server::KEY;

#[derive(serde::Deserialize, JsonSchema)]
struct Locker {
    /// The locker's number.
    number: u32,
}

async fn round_trip(spec: &str) {
    let url = std::env::var("HANDLOOP_TEST_URL").expect("set HANDLOOP_TEST_URL");
    assert!(url.starts_with("http://127.0.0.1:"));
    let code = tool_fn("get_code", "Returns a locker's code.", async |Locker { number }| {
        Ok(format!("The code of locker {number} is {}.", number * 487).into())
    });
    let agent = Loop::builder(Provider::builder(spec).base_url(url).api_key(KEY).build().unwrap())
        .tool(code)
        .settings(Settings::new().with_temperature(0.0).with_max_output_tokens(100))
        .instructions("Look the locker up with get_code, then answer.")
        .max_steps(4);
    let run = agent.build().unwrap().prompt("What is the code of locker 12?").await.unwrap();
    assert!(run.answer().is_some_and(|answer| answer.contains("5844")), "{run:#?}");
    assert!(run.usage().input > Some(50));
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn live_chat() {
    round_trip("openai-chat:smollm2").await;
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn live_responses() {
    round_trip("openai:smollm2").await;
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn live_messages() {
    round_trip("anthropic:smollm2").await;
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn live_llama_cpp_says_that_its_model_is_small_and_holds_it_to_the_form_of_a_choice() {
    let url = std::env::var("HANDLOOP_TEST_URL").expect("set HANDLOOP_TEST_URL");
    assert!(url.starts_with("http://127.0.0.1:"));
    let model = Provider::builder("llamacpp:small").base_url(url).api_key(KEY).build().unwrap();
    let agent = Loop::builder(model)
        .tool(tool_fn("get_time", "Returns the time.", async |()| Ok("Noon.".into())))
        .settings(Settings::new().with_temperature(0.0).with_max_output_tokens(40));
    let mut run = Run::new("What time is it?");
    agent.build().unwrap().step(&mut run).await.unwrap();
    let is_choice = |record: &handloop::Record| matches!(record, handloop::Record::Chose { text, .. } if text.contains("\"function\""));
    assert!(run.records().iter().any(is_choice), "{run:#?}");
}
