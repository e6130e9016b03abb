//! Answers a question about a folder.
//!
//!     cargo run --release --example ask -- --root examples/sample "Which port does the station use?"

mod agent;

use std::process::ExitCode;

use clap::Parser;
use handloop_examples::{Flags, finish, watch};

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse();
    let mut run = flags.run().await?;
    let workspace = flags.workspace();
    let agent = agent::agent(flags.agent().await?, &workspace).build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}
