//! A one-tool agent, to be built and weighed.

use rig::{prelude::*, providers::openai::OpenAI, tool::ToolExecutionError};

#[rig::rig_tool(description = "Returns a + b.")]
fn add(a: f64, b: f64) -> Result<f64, ToolExecutionError> {
    Ok(a + b)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let agent = AgentBuilder::new(OpenAI::from_env()?.chat("small")).tool(Add).build();
    println!("{}", agent.prompt("What is 2 + 3?").max_turns(20).await?.output());
    Ok(())
}
