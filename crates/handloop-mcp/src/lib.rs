//! The Model Context Protocol for [handloop]: use a server's tools, or serve your own.
//!
//! A server is someone else's program, so it gets no trust that you do not give it. Its process
//! has only the environment that you pass, and each of its tools is a write whatever it claims.
//!
//! ```no_run
//! # async fn example(builder: handloop::LoopBuilder) -> Result<(), Box<dyn std::error::Error>> {
//! let tools = handloop_mcp::Connection::command("mcp-server-git", ["--repository", "."])
//!     .only(["git_log", "git_diff"])
//!     .prefix("repo_")
//!     .tools()
//!     .await?;
//! let agent = builder.tools(tools).build()?;
//! # Ok(()) }
//! ```

// Layer: the two sides.
mod connection;
mod server;

// Layer: choosing among a server's tools.
mod listing;

// Layer: a server's tools as ours, and the ways to it.
#[cfg(feature = "http")]
mod http;
mod remote;
mod schema;

// Layer: a process, what it sends, and errors.
mod child;
mod error;
mod no_model;
mod unreadable;

pub use connection::Connection;
pub use error::{Error, ErrorKind};
/// The SDK, for serving a [`Server`] over a transport of your own.
pub use rmcp;
pub use server::Server;
