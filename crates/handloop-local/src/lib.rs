//! A small language model inside the process, for [handloop]: no key, server or other install.
//!
//! Once a call begins, decoding is held to the names and schemas on offer, so this model cannot
//! write a malformed call, or any call when the tool choice forbids it. It can still make a foolish
//! one. It is for trying things out and for tests, and runs on the CPU; build with `--release`.
//!
//! ```no_run
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // The first time, this downloads 6.2 GB and keeps a quantised copy of 1.9 GB.
//! let model = handloop_local::LocalModel::builder().load().await?;
//! let run = handloop::Loop::builder(model).build()?.prompt("Name a colour.").await?;
//! # Ok(()) }
//! ```

mod builder;
mod chat;
mod decode;
mod engine;
mod family;
mod files;
mod grammar;
mod lookahead;
mod model;
mod network;
mod sampler;
mod syntax;
mod vocabulary;

pub use builder::{LocalModelBuilder, Progress, Stage};
pub use model::LocalModel;

/// What goes wrong in here is only ever shown, so it needs no kinds.
type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
