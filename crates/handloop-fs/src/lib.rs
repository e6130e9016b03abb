//! File tools for [handloop], confined to one folder.
//!
//! No result is a dead end. A search without a match shows the closest lines, a missing path shows
//! the nearest real ones, and output that does not fit says how to get the rest. Every file is
//! opened through a handle to the root, so the operating system, and no comparison of strings,
//! keeps paths inside it.
//!
//! ```
//! use handloop::{Loop, testing::ScriptedModel};
//! use handloop_fs::Workspace;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let workspace = Workspace::builder(".").hide("customers/").open()?;
//! let agent = Loop::builder(ScriptedModel::new()).tools(workspace.reading_tools()).build()?;
//! # Ok(()) }
//! ```

mod change;
mod filter;
mod instructions;
mod list;
mod nearest;
mod outline;
mod page;
mod passages;
mod read;
mod root;
mod search;
mod spread;
mod text;
mod walk;
mod words;
mod workspace;

pub use workspace::{Workspace, WorkspaceBuilder};
