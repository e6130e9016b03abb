//! Microsoft Foundry.

use std::{env, sync::Arc};

use azure_core::{
    credentials::{AccessToken, TokenCredential},
    time::{Duration, OffsetDateTime},
};
use azure_identity::{
    ClientSecretCredential, DeveloperToolsCredential, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
};
use bytes::Bytes;
use handloop::{ModelError, async_trait};
use reqwest::header::HeaderMap;
use tokio::sync::Mutex;

use super::place::{Wanted, setting};
use crate::{
    anthropic::Anthropic,
    catalog::Note,
    chat::Chat,
    credentials::{BoxError, Credentials, bearer, missing},
    home::Home,
    presets::{AZURE, KeyHeader, Preset, preset},
    responses::Responses,
    route::Route,
    target::Quirk,
};

const SCOPE: &str = "https://ai.azure.com/.default";
const REFRESH_AHEAD: Duration = Duration::minutes(2);

pub(super) fn route(wanted: Wanted<'_>) -> Result<Route, String> {
    let resource =
        setting(None, &["AZURE_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_RESOURCE"], "resource")?;
    let (preset, prefix, key_header) = if wanted.is("claude") {
        (preset("foundry-messages", &Anthropic, ""), "/anthropic/v1", "x-api-key")
    } else if wanted.facts.has(Note::Responses) {
        (preset("foundry-responses", &Responses, ""), "/openai/v1", "api-key")
    } else {
        let chat = preset("foundry-chat", &Chat, "");
        (Preset { quirks: &[Quirk::MaxCompletionTokens], ..chat }, "/openai/v1", "api-key")
    };
    Ok(Route {
        preset: Preset {
            vendor: Some("azure.ai.inference"),
            key_variable: Some("AZURE_FOUNDRY_API_KEY"),
            home: Home {
                domains: AZURE.domains,
                variables: &["ANTHROPIC_FOUNDRY_BASE_URL"],
                version: "",
            },
            key_header: KeyHeader::Named(key_header),
            ..preset
        },
        base_url: resource
            .map(|name| format!("https://{name}.services.ai.azure.com"))
            .unwrap_or_default(),
        path: format!("{prefix}{}", preset.protocol.path(wanted.model)),
        credentials: Some(Box::new(Entra::default())),
    })
}

/// A token from Microsoft Entra ID. The developer's tools start a program for each, so it is kept.
#[derive(Default)]
struct Entra(Mutex<Option<AccessToken>>);

#[async_trait]
impl Credentials for Entra {
    async fn headers(&self, _: &str, _: &[Bytes]) -> Result<HeaderMap, ModelError> {
        let mut kept = self.0.lock().await;
        let soon = OffsetDateTime::now_utc() + REFRESH_AHEAD;
        if let Some(fresh) = kept.as_ref().filter(|token| token.expires_on > soon) {
            return bearer(fresh.token.secret());
        }
        let advice = "no Azure credentials; run `az login`, or set AZURE_FOUNDRY_API_KEY";
        let token = new_token().await.map_err(|cause| missing(advice, cause))?;
        bearer(kept.insert(token).token.secret())
    }
}

/// Microsoft's crate has no default chain. This has the sources of its other SDKs' one.
async fn new_token() -> Result<AccessToken, BoxError> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let client = variable("AZURE_CLIENT_ID");
    let source: Arc<dyn TokenCredential> = if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
        let ids = variable("AZURE_TENANT_ID").zip(client);
        let (tenant, client) =
            ids.ok_or("a client secret needs AZURE_TENANT_ID and AZURE_CLIENT_ID")?;
        ClientSecretCredential::new(&tenant, client, secret.into(), None)?
    } else if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
        WorkloadIdentityCredential::new(None)?
    } else if let Ok(token) = DeveloperToolsCredential::new(None)?.get_token(&[SCOPE], None).await {
        return Ok(token);
    } else {
        let user_assigned_id = client.map(UserAssignedId::ClientId);
        ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
            user_assigned_id,
            ..Default::default()
        }))?
    };
    Ok(source.get_token(&[SCOPE], None).await?)
}
