//! Answers a question about a folder.
//!
//!     cargo run --release --example ask -- --root examples/sample "Which port does the station use?"

use std::process::ExitCode;

use clap::Parser;
use handloop::{Run, ToolChoice};
use handloop_examples::{Flags, finish, watch};

const INSTRUCTIONS: &str = "You answer questions about the files of a project. You know nothing \
    about it yet, so search its files first. Answer only from what the tools return, and name the \
    file that it came from.";

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse();
    let mut run = Run::new(flags.required_prompt());
    let tools = flags.workspace().reading_tools();
    let agent = (flags.agent().await?)
        .instructions(INSTRUCTIONS)
        .tools(tools)
        // Left to itself, a small model often answers without looking.
        .prepare_step(|step| {
            if step.run().replies().next().is_none() {
                step.set_tool_choice(ToolChoice::Required);
            }
        })
        .build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}
