//! Our requests beside those that the vendors' Python SDKs send to the same server.

use std::process::Command;

use handloop::{Deltas, Message, Model, Request, Settings, Value, json};
use handloop_providers::aws_credential_types::Credentials;

use super::{builder, origin};
use crate::server::*;

const SPECS: [&str; 10] = [
    "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "bedrock:arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-haiku-4-5",
    "bedrock:global.openai.gpt-6-luna",
    "bedrock-mantle:anthropic.claude-haiku-4-5",
    "bedrock-mantle:openai.gpt-6-luna",
    "vertex:claude-haiku-4-5@20251001",
    "vertex:gemini-3.5-flash",
    "foundry:claude-haiku-4-5",
    "foundry:gpt-6-luna",
    "foundry:deepseek-v3.2",
];

async fn python(arguments: [String; 3]) {
    let mut command = Command::new(std::env::var("HANDLOOP_SDK_PYTHON").unwrap());
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk_clouds.py")).args(arguments);
    command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    assert!(
        tokio::task::spawn_blocking(move || command.status()).await.unwrap().unwrap().success()
    );
}

#[tokio::test]
#[ignore = "needs the vendors' SDKs in the Python that HANDLOOP_SDK_PYTHON names"]
async fn sdk_requests_to_the_clouds_match_ours() {
    for spec in SPECS {
        let server = Server::start([Canned::new(400, "{}")]).await;
        python(["send".into(), spec.into(), origin(&server).into()]).await;

        let builder = builder(&server, spec);
        let builder = if spec.starts_with("bedrock") {
            let token = Some("dummy-session".into());
            builder.aws_credentials(Credentials::new("DUMMYID", "dummy", token, None, "test"))
        } else if spec.starts_with("vertex") {
            builder.token_source(async || Ok::<_, String>(KEY.into()))
        } else {
            builder.api_key(KEY)
        };
        let (messages, settings) =
            ([Message::user("Hi.")], Settings::new().with_max_output_tokens(99));
        let request = Request::new(&messages).with_settings(&settings);
        builder.build().unwrap().respond(request, Deltas::default()).await.unwrap_err();

        let both: Value = server.seen().iter().map(|seen| json!([seen.head, seen.text])).collect();
        python(["compare".into(), spec.into(), both.to_string()]).await;
    }
}
