//! Answers a question about a folder.
//!
//!     cargo run --release --example ask -- --root examples/sample "Which port does the station use?"

use std::process::ExitCode;

use clap::Parser;
use handloop_examples::{Flags, finish, watch};

const INSTRUCTIONS: &str = "You answer questions about the files of a project. First call \
    search_files with only a pattern: the key words of the question. Then answer from the lines \
    that the tools return, and name their file.";

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse();
    let mut run = flags.run().await?;
    let tools = flags.workspace().reading_tools();
    let agent = flags.agent().await?.instructions(INSTRUCTIONS).tools(tools).build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}
