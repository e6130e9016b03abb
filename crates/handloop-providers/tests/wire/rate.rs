use std::{error::Error, time::Duration};

use futures::future::join_all;
use handloop::{Loop, ModelErrorKind};
use handloop_providers::{Provider, RateLimit};

use crate::{
    chat::{CHAT, says},
    server::*,
};

const SECOND: Duration = Duration::from_secs(1);

/// How many runs fail against a server that allows 30 requests a second, and how many 429s it gives.
async fn batch(runs: usize, limit: RateLimit) -> (usize, usize) {
    let server = Server::start([Canned { per_second: Some(30), ..says("Hi.") }]).await;
    let provider =
        || Provider::builder(CHAT).base_url(&server.url).api_key(KEY).rate_limit(limit.clone());
    let agents = [provider(), provider()]
        .map(|provider| Loop::builder(provider.build().unwrap()).build().unwrap());
    let ended = join_all(agents.iter().cycle().take(runs).map(|agent| agent.prompt("Go."))).await;
    let refused = server.seen().iter().filter(|seen| seen.served_at.is_none()).count();
    (ended.iter().filter(|run| run.is_err()).count(), refused)
}

#[tokio::test]
async fn no_run_of_a_large_batch_fails_whether_or_not_the_limit_is_known() {
    let known = RateLimit::new().with_requests(30, SECOND).with_concurrency(8);
    let (unknown, known) = tokio::join!(batch(400, RateLimit::new()), batch(400, known));
    assert_eq!((unknown.0, known.0), (0, 0));
    assert!(known.1 < unknown.1, "{known:?} {unknown:?}");
}

#[tokio::test]
async fn an_error_has_its_status_or_its_source() {
    let server = Server::start([Canned::new(429, "slow down")]).await;
    let error = ask(&server.model(CHAT)).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.status(), server.seen().len()),
        (ModelErrorKind::RateLimit, Some(429), 4)
    );

    let server = Server::start([Canned::new(200, "data: {").then(Then::Drop)]).await;
    let model =
        server.builder(CHAT).base_url(format!("{}?key=in-the-query", server.url)).build().unwrap();
    let error = Loop::builder(model).build().unwrap().prompt("Go.").await.unwrap_err();
    assert_eq!(error.model_error().unwrap().status(), None);
    assert!(!format!("{:?} {error:?}", error.source().unwrap()).contains("in-the-query"));
}

#[test]
fn a_blocking_caller_keeps_its_connection() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(Server::start([says("Hi.")]));
    let agent = Loop::builder(server.model(CHAT)).build().unwrap();
    for _ in 0..3 {
        assert_eq!(handloop::blocking(agent.prompt("Go.")).unwrap().answer(), Some("Hi."));
    }
    assert!(server.seen().windows(2).any(|pair| pair[0].port == pair[1].port));
}
