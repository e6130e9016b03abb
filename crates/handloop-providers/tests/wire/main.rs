//! The providers, through their public API, against loopback servers.

mod chat;
mod live;
mod recordings;
mod server;
mod setup;
mod transport;
