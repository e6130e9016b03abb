//! A one-tool agent, to be built and weighed.

use handloop::prelude::*;

#[derive(serde::Deserialize, JsonSchema)]
struct Sum {
    a: f64,
    b: f64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let add = tool_fn("add", "Returns a + b.", async |Sum { a, b }| ToolOutput::json(a + b));
    let model = handloop_providers::model("openai-chat:small")?;
    let run = Loop::builder(model).tool(add).build()?.prompt("What is 2 + 3?").await?;
    println!("{:?}", run.answer());
    Ok(())
}
