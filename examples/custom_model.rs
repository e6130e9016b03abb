//! A model backend of your own. This one is a few rules, where yours would call an engine.
//!
//!     cargo run --release --example custom_model -- --root examples/sample "Where is FROST_ALERT_C?"

use std::process::ExitCode;

use clap::Parser;
use handloop::{
    Deltas, Loop, Model, ModelError, ModelErrorKind, ModelInfo, Request, Response, ToolChoice,
    async_trait, json,
};
use handloop_examples::{Flags, finish, watch};

/// Searches for the question's longest word, and quotes what it finds.
struct Grepper;

#[async_trait]
impl Model for Grepper {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let no_messages = || ModelError::new(ModelErrorKind::BadRequest, "there are no messages");
        let question = request.messages().first().ok_or_else(no_messages)?.text();
        let found = request.messages().iter().flat_map(|message| message.results()).last();

        if found.is_none() && *request.tool_choice() != ToolChoice::None {
            let words = question.split(|c: char| !c.is_alphanumeric() && c != '_');
            let pattern = words.max_by_key(|word| word.len());
            return Ok(Response::call("search_files", json!({ "pattern": pattern })));
        }
        let answer = format!("I found this:\n{}", found.map_or("nothing", |result| result.text()));
        deltas.text(&answer);
        Ok(Response::text(answer))
    }

    fn info(&self) -> ModelInfo {
        ModelInfo::new("example", "grepper").with_context_window(4096)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let flags = Flags::parse();
    let mut run = flags.run().await?;
    let agent = Loop::builder(Grepper).tool(flags.workspace().search_files());
    let agent = agent.max_steps(flags.max_steps.unwrap_or(20)).build()?;

    let outcome = watch(&agent, &mut run, flags.verbose).await?;
    Ok(finish(&run, &outcome))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_quotes_the_line_that_it_searched_for() {
        let sample =
            handloop_fs::Workspace::open(concat!(env!("CARGO_MANIFEST_DIR"), "/sample")).unwrap();
        let agent = Loop::builder(Grepper).tool(sample.search_files()).build().unwrap();
        let run = agent.prompt("Where is FROST_ALERT_C?").await.unwrap();
        assert!(run.answer().unwrap().contains("station/alerts.py:3: FROST_ALERT_C = 2.5"));
    }
}
