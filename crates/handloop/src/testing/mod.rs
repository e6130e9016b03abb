//! Tests an agent without a real model, and a journal against its contract.

mod conformance;
mod replay;
mod scripted;

pub use conformance::check_journal;
pub use replay::ReplayModel;
pub use scripted::{ScriptedModel, SeenRequest};
