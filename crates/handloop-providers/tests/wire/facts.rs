//! What a model's name brings with it.

use handloop::{
    AnyModel, Deltas, Effort, Message, Model, Prices, Request, Settings, Usage, Value, json,
};
use handloop_providers::{Capability, ProviderBuilder};

use crate::{chat, server::*};

fn used(input: u64, cached: u64) -> Canned {
    let usage = json!({"prompt_tokens": input, "completion_tokens": 1000, "prompt_tokens_details": {"cached_tokens": cached}});
    let choice = json!({"message": {"content": "Hi."}, "finish_reason": "stop"});
    Canned::new(200, json!({"choices": [choice], "usage": usage}))
}

fn micro_dollars(usage: Usage) -> Option<f64> {
    usage.cost().map(|cost| (cost * 1e6).round())
}

#[tokio::test]
async fn a_known_model_has_its_window_and_its_cached_and_tiered_prices() {
    let server = Server::start([used(10_000, 4000), used(300_000, 0)]).await;
    let model = server.model("openai-chat:gpt-5.5");
    assert_eq!(model.info().context_window(), Some(1_050_000));
    assert_eq!(micro_dollars(ask(&model).await.unwrap().usage()), Some(62_000.0));
    assert_eq!(micro_dollars(ask(&model).await.unwrap().usage()), Some(3_045_000.0));

    let unknown = server.model(chat::CHAT);
    assert_eq!(unknown.info().context_window(), None);
    assert_eq!(micro_dollars(ask(&unknown).await.unwrap().usage()), None);
}

#[tokio::test]
async fn the_hosts_word_goes_before_the_tables() {
    let server = Server::start([used(1000, 0)]).await;
    let model = AnyModel::new(server.builder("openai-chat:gpt-5.5").build().unwrap());
    let model = model.with_context_window(9).with_prices(Prices::per_million(0.0, 1.0));
    assert_eq!(model.info().context_window(), Some(9));
    let response = model.respond(Request::new(&[Message::user("Hi.")]), Deltas::default()).await;
    assert_eq!(micro_dollars(response.unwrap().usage()), Some(1000.0));

    let misspelt = server.builder(chat::CHAT).like("openai:gtp-6").build();
    assert_mentions(misspelt.unwrap_err(), &["like", "openai:gtp-6"]);
}

async fn sent(
    model: &str,
    effort: Effort,
    change: fn(ProviderBuilder) -> ProviderBuilder,
) -> Value {
    let server = Server::start([chat::says("{}")]).await;
    let mut settings =
        Settings::new().with_temperature(0.5).with_effort(effort).with_max_output_tokens(500_000);
    settings.output_schema = Some(json!({"type": "object", "title": "Ticket"}));
    let messages = [Message::user("Hi.")];
    let model = change(server.builder(&format!("openai-chat:{model}"))).build().unwrap();
    let request = Request::new(&messages).with_settings(&settings);
    model.respond(request, Deltas::default()).await.unwrap();
    let body = server.seen().remove(0).body;
    let is_in_instructions = body["messages"].to_string().contains("Ticket");
    assert_ne!(is_in_instructions, body["response_format"].is_object());
    json!([body["reasoning_effort"], body["temperature"], body["max_tokens"], is_in_instructions])
}

#[tokio::test]
async fn no_model_is_sent_a_setting_that_it_refuses() {
    for (model, effort, expected) in [
        ("unknown", Effort::Low, json!(["low", 0.5, 500_000, false])),
        ("gpt-4o", Effort::Low, json!([null, 0.5, 16_384, false])),
        ("gpt-5.5", Effort::Low, json!(["low", null, 128_000, false])),
        ("gpt-5.5", Effort::None, json!(["none", 0.5, 128_000, false])),
        ("gpt-6-astra", Effort::None, json!(["low", null, 128_000, false])),
        ("gpt-5.5-pro", Effort::Low, json!(["medium", null, 128_000, true])),
    ] {
        assert_eq!(sent(model, effort, |builder| builder).await, expected, "{model} {effort:?}");
    }
    let overridden = sent("gpt-5.5", Effort::Low, |builder| {
        let builder = builder.accepts(Capability::Sampling, true).output_limit(7);
        builder.accepts(Capability::OutputSchema, false)
    });
    assert_eq!(overridden.await, json!(["low", 0.5, 7, true]));
}
