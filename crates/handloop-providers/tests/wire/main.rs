//! The providers, through their public API, against loopback servers.
#![cfg(all(
    feature = "anthropic",
    feature = "gemini",
    feature = "openai-chat",
    feature = "openai-responses"
))]

mod anthropic;
mod chat;
mod conversation;
mod gemini;
mod live;
mod oddities;
mod rate;
mod recordings;
mod responses;
mod server;
mod setup;
mod telemetry;
mod transport;
