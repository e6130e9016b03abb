//! One action, then an answer: `prepare_step` changes what the model may do at each step.
//!
//!     cargo run --release --example one_action -- --root examples/sample "Where is the frost alert set?"

use std::process::ExitCode;

use clap::Parser;
use handloop::ToolChoice;
use handloop_examples::{Flags, finish, watch};

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse();
    let mut run = flags.run().await?;
    let workspace = flags.workspace();

    let agent = (flags.agent().await?)
        .instructions("You answer questions about a project's files. You get one tool call.")
        .tools([workspace.list_files(), workspace.search_files()])
        .prepare_step(|step| match step.number() {
            1 => step.set_tool_choice(ToolChoice::Required),
            _ => step.disable_tools(),
        })
        .build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}
