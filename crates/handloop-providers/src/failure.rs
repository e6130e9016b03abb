//! Turns every vendor's way of reporting a failure into one kind and one message.

use std::time::Duration;

use handloop::{Finish, ModelError, ModelErrorKind as Kind, Response, Usage};
use serde::Deserialize;
use serde_json::Value;

/// More of a body than is ever shown. The cut to that comes only after secrets have been taken out.
const MAX_QUOTED_CHARS: usize = 16_000;

/// Each of these says that a request does not fit the model's window.
const OVERFLOW: [&str; 12] = [
    "too many prompt tokens",
    "request too large",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "input token count",
    "reduce the length of the messages",
    "model token limit",
    "context overflow",
    "too many tokens",
    "max new tokens` must be <=",
];
/// So does one of these together with one of [`EXCESS`].
const SIZES: [&str; 12] = [
    "context length",
    "context window",
    "context size",
    "context limit",
    "input length",
    "input tokens",
    "prompt length",
    "prompt token",
    "sequence length",
    "model length",
    "model len",
    "token count",
];
const EXCESS: [&str; 9] = [
    "exceed",
    "too long",
    "too large",
    "longer than",
    "larger than",
    "greater than",
    "maximum",
    "should be [",
    "but the configured",
];
/// With one of these, the tokens are those of many requests.
const RATES: [&str; 6] = ["per min", "per day", "rate limit", "throttl", "quota", "please wait"];
const NO_CREDIT: [&str; 4] =
    ["insufficient_quota", "billing_error", "credit balance", "insufficient balance"];
/// A limit with one of these in its description lasts for hours, or until a payment.
const LONG_LIMITS: [&str; 17] = [
    "billing hard limit",
    "billing not active",
    "insufficient credit",
    "available credits",
    "out of credit",
    "credits are depleted",
    "spend limit",
    "spending limit",
    "per day",
    "perday",
    "daily",
    "per week",
    "weekly",
    "per month",
    "monthly",
    "usage limit",
    "limit: 0,",
];
const BAD_KEY: [&str; 6] = [
    "api key not valid",
    "api_key_invalid",
    "incorrect api key",
    "invalid_api_key",
    "authentication_error",
    "permission_error",
];

/// The failure that a body describes. `status` is the HTTP status, unless that was a success.
pub(crate) fn from_body(status: Option<u16>, body: &str) -> ModelError {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let root = parsed.get(0).unwrap_or(&parsed);
    let error = root.get("error").filter(|error| !error.is_null()).unwrap_or(root);
    let said = [error, &error["message"], &error["detail"], &root["message"]];
    let mut message = match said.into_iter().find_map(Value::as_str) {
        Some(message) => message.to_owned(),
        None => describe(body),
    };
    // OpenRouter keeps the upstream provider's own words apart.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }

    // Gemini says only here whether a quota is for a minute or a day.
    let details = error["details"].as_array().into_iter().flatten();
    for violation in details.filter_map(|detail| detail["violations"].as_array()).flatten() {
        if let Some(quota) = violation["quotaId"].as_str() {
            message = format!("{message} [{quota}]");
        }
    }

    let labels = ["code", "type", "status"].map(|key| error[key].as_str().unwrap_or_default());
    let embedded = ["code", "status_code", "status"].into_iter().find_map(|key| {
        let code = error[key].as_u64().or_else(|| error[key].as_str()?.parse().ok())?;
        u16::try_from(code).ok().filter(|code| (400..600).contains(code))
    });
    let kind = kind(status.or(embedded), &format!("{} {message}", labels.join(" ")).to_lowercase());

    let message: String = message.chars().take(MAX_QUOTED_CHARS).collect();
    let message = match status {
        Some(status) => format!("HTTP {status}: {message}"),
        None => format!("the reply ended in an error: {message}"),
    };
    if error["code"] == "tool_use_failed" {
        let written = error["failed_generation"].as_str().unwrap_or_default();
        return ModelError::new(Kind::BadRequest, message).with_source(BrokenCall(written.into()));
    }
    let mut failure = ModelError::new(kind, message);
    let delay = |detail: &Value| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?);
    if let Some(wait) = error["details"].as_array().into_iter().flatten().find_map(delay) {
        failure = failure.with_retry_after(wait);
    }
    match root["request_id"].as_str() {
        Some(id) => failure.with_request_id(id),
        None => failure,
    }
}

fn kind(status: Option<u16>, words: &str) -> Kind {
    let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    match status {
        _ if says(&NO_CREDIT) => Kind::Other,
        // It is over a minute's tokens by itself, so no wait will help.
        Some(413 | 429) | None
            if says(&[
                "request too large",
                "tokens must be reduced",
                "reduce your message size",
            ]) =>
        {
            Kind::ContextOverflow
        }
        Some(429) if says(&["overloaded"]) => Kind::Overloaded,
        Some(429) => Kind::RateLimit,
        Some(401 | 403) => Kind::Auth,
        _ if is_overflow(words) => Kind::ContextOverflow,
        _ if says(&BAD_KEY) => Kind::Auth,
        _ if says(&["overloaded"]) => Kind::Overloaded,
        Some(402 | 499) => Kind::Other,
        Some(413) => Kind::ContextOverflow,
        Some(503 | 529) => Kind::Overloaded,
        Some(408 | 409 | 500..) => Kind::Server,
        Some(_) => Kind::BadRequest,
        None if says(&["rate_limit", "rate limit", "resource_exhausted"]) => Kind::RateLimit,
        None if says(&["invalid_", "not_found", "_policy", "image_", "data_residency"]) => {
            Kind::BadRequest
        }
        None => Kind::Server,
    }
}

/// Whether a rate limit will outlast any retry.
pub(crate) fn is_spent_for_long(error: &ModelError) -> bool {
    let words = error.message().to_lowercase().replace(['-', '_'], " ");
    error.kind() == Kind::RateLimit && LONG_LIMITS.iter().any(|sign| words.contains(sign))
}

/// Whether words in lower case say that a request does not fit the model's window.
pub(crate) fn is_overflow(words: &str) -> bool {
    let words = words.replace('_', " ");
    let says = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    !says(&RATES) && (says(&OVERFLOW) || (says(&SIZES) && says(&EXCESS)))
}

/// A positive number of seconds. Servers do send a wait of zero, which means nothing.
pub(crate) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok().filter(|wait| !wait.is_zero())
}

/// An account of a body that is not what the protocol sends.
pub(crate) fn describe(body: &str) -> String {
    let body = body.trim();
    if body.is_empty() {
        return "an empty body".into();
    }
    if !body.starts_with('<') {
        return start_on_one_line(body);
    }
    let mut page = String::from("an HTML page");
    if let Some(at) = body.to_ascii_lowercase().find("<title>") {
        let title = body[at + "<title>".len()..].split('<').next().unwrap_or_default();
        page += &format!(" ({})", start_on_one_line(title));
    }
    format!("{page}, not an API's reply; check the base URL and any proxy")
}

fn start_on_one_line(text: &str) -> String {
    let spaced = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    spaced.take(MAX_QUOTED_CHARS).collect::<String>().trim_end().into()
}

/// Reads a piece of a reply.
pub(crate) fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data).map_err(|why| unreadable(data, &why))
}

/// The failure of a reply that is not in the protocol's form.
fn unreadable(data: &str, why: &serde_json::Error) -> ModelError {
    // Text that stops early is a lost connection, which another try can mend.
    let kind = if why.is_eof() { Kind::Network } else { Kind::Other };
    ModelError::new(kind, format!("the reply cannot be read ({why}): {}", describe(data)))
}

pub(crate) fn wrong_protocol(body: &str) -> ModelError {
    let message = format!(
        "the reply is not in this provider's format; check the base URL and the provider's name: {}",
        describe(body)
    );
    ModelError::new(Kind::BadRequest, message)
}

/// What a model wrote, where its provider refuses the request because that is no valid call.
#[derive(Debug, thiserror::Error)]
#[error("the model wrote a call that the provider could not read")]
struct BrokenCall(String);

/// The reply that a refusal stands for, if it is one. A refused request is not charged for.
pub(crate) fn broken_reply(error: &ModelError) -> Option<Response> {
    let BrokenCall(written) = std::error::Error::source(error)?.downcast_ref()?;
    let usage = Usage::default().with_cost(0.0);
    Some(Response::text(written).with_finish(Finish::BrokenCall).with_usage(usage))
}
