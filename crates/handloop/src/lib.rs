//! An agent loop to embed: a model asks for a tool, the loop runs it and reports back, until there
//! is an answer.
//!
//! Its one design decision is that a [`Run`] is a list of [`Record`]s, and all the loop's rules are
//! a pure function of that list. So however a run ends, you still have it, its history can be sent
//! again, and another process can take its next step.
//!
//! ```
//! use handloop::{prelude::*, testing::ScriptedModel};
//!
//! #[derive(serde::Deserialize, JsonSchema)]
//! struct Sum { a: u32, b: u32 }
//!
//! # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
//! let model = ScriptedModel::new().call("add", r#"{"a": 2, "b": 3}"#).text("It is 5.");
//! let add = tool_fn("add", "Returns a + b.", async |Sum { a, b }| ToolOutput::json(a + b));
//!
//! let run = Loop::builder(model).tool(add).build()?.prompt("What is 2 + 3?").await?;
//! assert_eq!(run.answer(), Some("It is 5."));
//! # Ok(()) }
//! ```
//!
//! Start at [`Tool`] and [`Loop`]. The loop needs a Tokio runtime with its timer enabled.
//!
//! The wording that models read and all `Display` text can change in any release. Match on kinds
//! and statuses instead.

mod answer;
mod budget;
mod builder;
mod cause;
mod check;
mod compaction;
mod driver;
mod error;
mod event;
mod feed;
mod handle;
mod held;
mod hooks;
mod id;
mod journal;
mod json;
mod machine;
mod message;
mod model;
mod notice;
mod outcome;
mod output;
mod proposal;
mod reading;
mod record;
mod reply;
mod rules;
mod run;
mod sync;
pub mod testing;
mod tool;
mod values;
mod wording;

pub use async_trait::async_trait;
pub use schemars::{self, JsonSchema};
pub use serde_json::{self, Value, json};

pub use crate::{
    budget::Budget,
    builder::LoopBuilder,
    check::{Answer, Check, Grounded, MustPass, Verdict},
    compaction::{Compacted, Compaction, Compactor, Summarize},
    driver::{Loop, Observation},
    error::{Error, ErrorKind},
    event::Event,
    feed::Events,
    handle::RunHandle,
    held::{HeldCall, Hold},
    hooks::{AfterTool, BeforeTool, Hooks, Permission, Step},
    journal::{Append, FileJournal, Journal, JournalError, JournalErrorKind, MemoryJournal},
    message::{Content, Media, Message, Origin, Part, Role, Status, ToolCall, ToolResult},
    model::{
        AnyModel, Delta, Deltas, Effort, Fallback, Finish, Model, ModelError, ModelErrorKind,
        ModelInfo, Prices, Request, Response, Scratch, Settings, ToolChoice, Usage,
    },
    notice::{Notice, NoticeKind},
    outcome::{Outcome, Rejection, RunState, Stop},
    proposal::Proposal,
    record::Record,
    reply::Reply,
    run::Run,
    tool::{
        AnyTool, CallContext, Effect, OrTell, Tool, ToolArgs, ToolDefinition, ToolError,
        ToolOptions, ToolOutput, WithContext, tool_fn,
    },
};

/// What it takes to write tools and run them. It includes the `schemars` crate, so that
/// `#[derive(JsonSchema)]` works without a dependency of your own.
pub mod prelude {
    pub use crate::{
        Effect, JsonSchema, Loop, OrTell, Run, Tool, ToolError, ToolOptions, ToolOutput,
        async_trait, schemars, tool_fn,
    };
}
