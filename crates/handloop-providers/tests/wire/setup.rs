use handloop::Model;
use handloop_providers::Provider;

use crate::{
    chat::{CHAT, says},
    server::*,
};

#[test]
fn a_bad_model_string_or_address_says_what_would_do() {
    let build = |spec, url| Provider::builder(spec).base_url(url).api_key(KEY).build().unwrap_err();
    assert_mentions(
        build("gpt-5", "http://127.0.0.1"),
        &["provider:name", "openai-chat", "ollama"],
    );
    assert_mentions(build("opneai:x", "http://127.0.0.1"), &["\"opneai\"", "openai-chat"]);
    assert_mentions(build("ollama:", "http://127.0.0.1"), &["provider:name"]);
    for url in [
        "localhost:8080/v1",
        "ftp://localhost",
        "http:///v1",
        "http://localhost:99999",
        "http://localhost:x/v1",
        "http://a b/v1",
    ] {
        assert_mentions(build(CHAT, url), &["http://"]);
    }
    assert_mentions(
        Provider::builder("azure:m").api_key(KEY).build().unwrap_err(),
        &["needs a base URL"],
    );
}

#[test]
fn a_models_name_can_hold_colons() {
    assert_eq!(handloop_providers::model("Ollama:qwen3:8b").unwrap().info().name(), "qwen3:8b");
}

#[tokio::test]
async fn a_base_url_works_however_it_ends() {
    let server = Server::start([says("Hi")]).await;
    for (ending, query) in [
        ("", ""),
        ("/", ""),
        ("/chat/completions", ""),
        ("/?api-version=1", "?api-version=1"),
        ("#top", ""),
        ("?a=b é", "?a=b%20%C3%A9"),
    ] {
        ask(&server.builder(CHAT).base_url(server.url.clone() + ending).build().unwrap())
            .await
            .unwrap();
        assert_mentions(
            server.seen().pop().unwrap().head,
            &[&format!("POST /v1/chat/completions{query} ")],
        );
    }
}

#[tokio::test]
async fn a_name_and_password_in_the_address_go_in_a_header() {
    let server = Server::start([says("Hi")]).await;
    let url = server.url.replace("http://", "HTTP://me:p%40w@");
    ask(&server.builder(CHAT).base_url(url).api_key("").build().unwrap()).await.unwrap();
    let host = format!("host: {}\r", server.url.split('/').nth(2).unwrap());
    assert_mentions(&server.seen()[0].head, &["POST /v1/", &host, "authorization: Basic bWU6cEB3"]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_address_panics_or_shows_its_password(rest in r"(\PC|[/?#:\[\]% ]){0,12}") {
        let url = format!("http://me:url-secret@localhost{rest}");
        let shown = format!("{:?}", Provider::builder(CHAT).base_url(url).api_key(KEY).build());
        assert!(!shown.contains("url-secret"), "{shown}");
    }
}

#[tokio::test]
async fn without_a_key_none_is_sent_and_a_refusal_names_the_variable() {
    let server = Server::start([Canned::new(401, "no")]).await;
    assert_mentions(
        ask(&server.builder(CHAT).api_key("").build().unwrap()).await.unwrap_err(),
        &["`api_key`", "OPENAI_BASE_URL"],
    );
    assert!(!server.seen()[0].head.contains("authorization"));
}
