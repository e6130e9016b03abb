//! Refusals that no wait of seconds can mend.

use handloop::{ModelErrorKind as Kind, json};

use crate::{chat::CHAT, server::*};

#[tokio::test]
async fn only_a_limit_that_can_pass_soon_is_tried_again() {
    let said = |message: &str| json!({"error": {"message": message}});
    let gemini = |quota: &str| json!({"error": {"message": "You exceeded your current quota.", "details": [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"}]}});
    for (status, body, kind, requests) in [
        (429, said("Limit reached on tokens per min (TPM)."), Kind::RateLimit, 4),
        (429, gemini("GenerateRequestsPerMinutePerProjectPerModel"), Kind::RateLimit, 4),
        (429, gemini("GenerateRequestsPerDayPerProjectPerModel"), Kind::RateLimit, 1),
        (429, said("Limit reached on tokens per day (TPD)."), Kind::RateLimit, 1),
        (429, said("Rate limit exceeded: free-models-per-day"), Kind::RateLimit, 1),
        (429, said("Your team has reached its monthly spending limit."), Kind::RateLimit, 1),
        (429, said("Your prepayment credits are depleted."), Kind::RateLimit, 1),
        (429, said("Request too large for m on tokens per min (TPM)."), Kind::ContextOverflow, 1),
        (413, said("Over the TPM, please reduce your message size."), Kind::ContextOverflow, 1),
        (413, json!("<h1>413 Request Entity Too Large</h1>"), Kind::ContextOverflow, 1),
    ] {
        let server = Server::start([Canned::new(status, &body)]).await;
        let error = ask(&server.model(CHAT)).await.unwrap_err();
        assert_eq!((error.kind(), server.seen().len()), (kind, requests), "{body}");
    }
}
