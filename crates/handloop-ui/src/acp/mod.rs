//! Version 1 of the Agent Client Protocol, by which Zed, JetBrains and Neovim start and drive an agent.
//!
//! ```no_run
//! use handloop::{Error, FileJournal, Loop, Run};
//! use handloop_ui::acp::{self, Opening, Session};
//!
//! # async fn example(agent: Loop) -> std::io::Result<()> {
//! acp::serve_stdio(move |opening: Opening| {
//!     let agent = agent.clone();
//!     async move {
//!         let journal = FileJournal::open(format!("/var/lib/agent/{}.jsonl", opening.id())).await?;
//!         Ok::<_, Error>(Session::new(agent, Run::open(journal).await?))
//!     }
//! })
//! .await
//! # }
//! ```

mod asking;
mod connection;
mod content;
mod screen;
mod session;
mod turn;

use std::{fmt::Display, io};

use agent_client_protocol::{ByteStreams, Stdio};
use futures::{AsyncRead, AsyncWrite};

use connection::Connection;
pub use session::{Kind, McpServer, Opening, Session};

/// Serves the editor that started this process, until it closes the input. Turns that are under way
/// are then cancelled. Nothing else may write to standard output.
///
/// `open` is called for each conversation, new or earlier. The editor shows its error to the user.
///
/// # Errors
/// If the connection fails.
pub async fn serve_stdio<F, E>(
    open: impl Fn(Opening) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = Result<Session, E>> + Send + 'static,
    E: Display,
{
    Connection::new(open).serve(Stdio::new()).await
}

/// Like [`serve_stdio`], on any pair of streams.
///
/// # Errors
/// If the connection fails.
pub async fn serve<F, E>(
    input: impl AsyncRead + Send + 'static,
    output: impl AsyncWrite + Send + 'static,
    open: impl Fn(Opening) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = Result<Session, E>> + Send + 'static,
    E: Display,
{
    Connection::new(open).serve(ByteStreams::new(output, input)).await
}
