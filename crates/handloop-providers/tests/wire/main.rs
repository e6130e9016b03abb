//! The providers, through their public API, against loopback servers.
#![cfg(all(
    feature = "anthropic",
    feature = "gemini",
    feature = "openai-chat",
    feature = "openai-responses"
))]

mod anthropic;
mod chat;
#[cfg(all(feature = "bedrock", feature = "foundry", feature = "vertex"))]
mod clouds;
mod conversation;
mod facts;
mod files;
mod found_tools;
mod gemini;
mod heads;
mod homes;
mod hosted;
mod live;
mod middleware;
mod oddities;
mod ollama;
mod quotas;
mod rate;
mod recordings;
mod refusals;
mod repetition;
mod responses;
mod schemas;
mod server;
mod setup;
mod telemetry;
mod transport;
