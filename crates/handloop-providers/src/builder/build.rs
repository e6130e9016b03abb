//! Makes a provider of what the host has said, its environment and the table of models.

use std::sync::{Arc, Mutex};

use handloop::{ModelError, ModelErrorKind, ModelInfo};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::ProviderBuilder;
use crate::{
    catalog::{self, Capability, Facts, Note},
    cloud::{self, Wanted},
    credentials::secret_header,
    heads::Heads,
    hosted,
    net::{Address, Transport},
    ollama,
    presets::{self, KeyHeader, Preset},
    provider::{Inner, Provider},
    route::Route,
    sender::Sender,
    target::{Quirk, Target},
};

impl ProviderBuilder {
    /// Makes the model. Nothing is sent yet.
    ///
    /// # Errors
    /// If the provider is unknown, a key, region or project is needed and not set, or an address,
    /// header, certificate or rate limit is malformed.
    pub fn build(self) -> Result<Provider, ModelError> {
        let invalid = |problem| ModelError::new(ModelErrorKind::BadRequest, problem);
        let (provider, model) = parse(&self.spec).map_err(invalid)?;
        let facts = self.facts(provider, model).map_err(invalid)?;
        let route = self.route(provider, model, &facts).map_err(invalid)?;
        let address = self.address(provider, &route).map_err(invalid)?;
        self.rate_limit.check().map_err(invalid)?;
        let is_home = route.preset.home.contains(address.whole(), &route.base_url);
        let key = self.key(&route, is_home)?;
        let Route { preset, credentials, .. } = route;
        let credentials = credentials.filter(|_| is_home || self.place.has_credentials());
        let headers = self.headers(&preset, key.as_deref())?;

        let mut info = ModelInfo::new(preset.vendor.unwrap_or(preset.name), model);
        if let Some(tokens) = facts.context_window {
            info = info.with_context_window(tokens);
        }
        if let Some(prices) = &facts.prices {
            info = info.with_prices(prices.clone());
        }
        let quirks = preset.quirks_at(address.host(), address.port());
        info = info.with_hosting(hosted::hosting(preset.name, quirks, &facts));
        if quirks.contains(&Quirk::FewTools) {
            info = info.with_max_tools(128);
        }
        let target = Arc::new(Target {
            model: model.into(),
            origin: format!("{}@{}", preset.name, address.host()),
            quirks,
            facts,
            gives_summaries: true,
            extra_fields: self.extra_fields,
            heads: Heads::default(),
        });
        let header_values =
            self.headers.iter().filter_map(|(_, value)| value.split_whitespace().next_back());
        let has_no_key = key.is_none() && self.key.is_none();
        let sender = Sender {
            secrets: header_values.map(Into::into).chain(address.secrets()).collect(),
            transport: Transport::new(address, &self.network, self.limits).map_err(invalid)?,
            retries: self.retries,
            rate_limit: self.rate_limit,
            credentials: self.token_source.or(credentials.filter(|_| has_no_key)),
            is_home,
            preset,
            headers,
            key,
        };
        Ok(Provider(Arc::new(Inner {
            sender,
            accepted: Mutex::new(target.clone()),
            target,
            info,
            look_ups: Default::default(),
            parameters: Default::default(),
            ollama_window: ollama::Window::default(),
        })))
    }

    fn facts(&self, provider: &str, model: &str) -> Result<Facts, String> {
        let mut facts = match &self.like {
            Some(spec) => {
                let (provider, model) = parse(spec)?;
                catalog::find(provider, model)
                    .ok_or(format!("`like` names {spec:?}, of which nothing is known"))?
            }
            None => catalog::find(provider, model).unwrap_or_default(),
        };
        if self.base_url.is_some() && self.like.is_none() {
            // The name may be the host's own for another model. If not, the server refuses the file.
            facts.set(Capability::Images, true);
            facts.set(Capability::Documents, true);
        }
        facts.output_limit = self.output_limit.or(facts.output_limit);
        for (capability, is_accepted) in &self.capabilities {
            facts.set(*capability, *is_accepted);
        }
        Ok(facts)
    }

    fn route(&self, provider: &str, model: &str, facts: &Facts) -> Result<Route, String> {
        let base = self.base_url.as_deref().unwrap_or_default();
        let names_chat = base.contains("/chat/completions") || base.contains("/deployments/");
        if !names_chat
            && facts.has(Note::Responses)
            && let Some(preset) = Preset::find(&format!("{provider}-responses"))
        {
            return Ok(Route::of(preset, model));
        }
        if let Some(preset) = Preset::find(provider) {
            return Ok(Route::of(preset, model));
        }
        let known_as = self.like.as_deref().unwrap_or(model);
        cloud::route(
            provider,
            Wanted { model, known_as, facts },
            &self.place,
            self.network.for_credentials()?,
        )
    }

    fn address(&self, provider: &str, route: &Route) -> Result<Address, String> {
        let chosen = self.base_url.clone().or_else(|| route.preset.home.base_url());
        let base = chosen.as_deref().unwrap_or(&route.base_url).trim();
        if base.is_empty() && provider == "foundry" {
            return Err(
                "`foundry` needs a resource: set AZURE_FOUNDRY_RESOURCE, or a base URL".into()
            );
        }
        if base.is_empty() {
            return Err(format!("`{provider}` needs a base URL, such as https://HOST/openai/v1"));
        }
        let rule = "the base URL must be an address such as https://HOST/v1 or http://HOST:PORT/v1";
        Address::new(base, &route.path).ok_or(rule.into())
    }

    /// Of two with one name, the later wins.
    fn headers(&self, preset: &Preset, key: Option<&str>) -> Result<HeaderMap, ModelError> {
        const USUAL: [(&str, &str); 3] = [
            ("user-agent", concat!("handloop/", env!("CARGO_PKG_VERSION"))),
            ("accept", "*/*"),
            ("content-type", "application/json"),
        ];
        let mut headers = HeaderMap::new();
        for (name, value) in USUAL.iter().chain(preset.protocol.headers()) {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(key) = key {
            match preset.key_header {
                KeyHeader::Bearer => headers.insert(AUTHORIZATION, secret_header("Bearer ", key)?),
                KeyHeader::Named(name) => headers.insert(name, secret_header("", key)?),
            };
        }
        for (name, value) in &self.headers {
            let malformed = || {
                let problem = format!("the header {name:?} has a malformed name or value");
                ModelError::new(ModelErrorKind::BadRequest, problem)
            };
            let name = HeaderName::try_from(name).map_err(|_| malformed())?;
            headers.insert(name, secret_header("", value).map_err(|_| malformed())?);
        }
        Ok(headers)
    }

    fn key(&self, route: &Route, is_home: bool) -> Result<Option<String>, ModelError> {
        let is_filled = |key: &String| !key.trim().is_empty();
        if self.token_source.is_some() || self.place.has_credentials() {
            return Ok(None);
        }
        if self.key.is_some() {
            return Ok(self.key.clone().filter(is_filled));
        }
        let Some(variable) = route.preset.key_variable.filter(|_| is_home) else { return Ok(None) };
        let key = std::env::var(variable).ok().filter(is_filled);
        let is_at_vendor = self.base_url.is_none() && route.preset.home.base_url().is_none();
        if key.is_none() && is_at_vendor && route.credentials.is_none() {
            let message = format!("`{}` needs a key: set {variable}", route.preset.name);
            return Err(ModelError::new(ModelErrorKind::Auth, message));
        }
        Ok(key)
    }
}

/// The provider's name as we write it, and the model's. `LM Studio`, `llama.cpp` and `OpenAI-Chat` are all found.
fn parse(spec: &str) -> Result<(&'static str, &str), String> {
    let names = || presets::all().map(|preset| preset.name).chain(cloud::NAMES);
    let known = || names().collect::<Vec<_>>().join(", ");
    let parts = spec.split_once(':').map(|(provider, model)| (provider, model.trim()));
    let Some((provider, model)) = parts.filter(|(_, model)| !model.is_empty()) else {
        return Err(format!(
            "{spec:?} is not in the form `provider:name`; the providers are {}",
            known()
        ));
    };
    let plain = |name: &str| name.to_lowercase().replace(['-', '_', '.', ' '], "");
    let Some(name) = names().find(|name| plain(name) == plain(provider)) else {
        return Err(format!("there is no provider {provider:?}; the providers are {}", known()));
    };
    Ok((name, model))
}
