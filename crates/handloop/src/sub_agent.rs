//! A loop as a tool.
//!
//! The sub-agent's journal is its parent's: each of its records is stored there, inside a
//! [`Record::Nested`], before it acts. So it is resumed, paused and counted as the parent is.

use std::{any::Any, sync::Arc};

use futures::future::join;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    driver::{Config, Loop, Parent},
    error::Error,
    error_kind::ErrorKind,
    events::{Event, Feed},
    machine::{Place, Subordinate},
    outcome::{Outcome, Stop},
    run::Run,
    support::sync::lock,
    tool::{
        AnyTool, CallContext, Effect, ToolError, ToolOptions, ToolOutput, WithContext, tool_fn,
    },
    wording,
};

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to do, with all that is needed to do it. The agent sees nothing else of this conversation.
    #[schemars(length(min = 1))]
    task: String,
}

impl Loop {
    /// Makes the loop a tool that takes a `task` and returns the answer: a sub-agent, with a
    /// context of its own.
    ///
    /// Its requests and calls also pass the parent's hooks, at any depth, and a call
    /// that is held pauses the parent. What it spends counts against the parent's budgets, and its events arrive as
    /// [`Event::Nested`]. It is a read if all its own tools are, and has no timeout.
    ///
    /// ```
    /// use handloop::{Loop, json, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
    /// let poet = Loop::builder(ScriptedModel::new().text("Roses are red.")).build()?;
    /// let model = ScriptedModel::new().call("poet", json!({"task": "One line."})).text("Done.");
    /// let agent = Loop::builder(model).tool(poet.into_tool("poet", "Writes verse.")).build()?;
    ///
    /// let run = agent.prompt("I need a poem.").await?;
    /// let (_, result) = run.turn_calls().next().unwrap();
    /// assert_eq!(result.text(), "Roses are red.");
    /// # Ok(()) }
    /// ```
    pub fn into_tool(self, name: impl Into<String>, description: impl Into<String>) -> AnyTool {
        let only_reads = only_reads(&self.config)
            && self.config.members().iter().all(|(_, member)| only_reads(member));
        // Running it again goes on from its records, and repeats none of its writes.
        let options = ToolOptions::new(if only_reads { Effect::Read } else { Effect::Idempotent });
        let delegate =
            move |WithContext(Args { task }, context)| self.clone().delegate(task, context);
        tool_fn(name, description, delegate).with_options(options.with_timeout(None))
    }

    async fn delegate(self, task: String, context: CallContext) -> Result<ToolOutput, ToolError> {
        let parent = parent_of(&context);
        let relay = parent.and_then(|parent| lock(&parent.relay).take());
        let mut run = match relay {
            Some(relay) => Run::open(relay).await.map_err(ToolError::fatal)?,
            None => Run::default(),
        };
        run.values = context.values.clone();
        if run.prompt().is_none() {
            run.push(task);
        }
        let result = match parent {
            Some(parent) => {
                (run.meters, run.is_sub_agent) = (parent.meters.clone(), true);
                let agent = self.under(parent, &run)?;
                agent.run_nested(&mut run, &parent.feed, &context.site.call_id).await
            }
            None => self.run(&mut run).await,
        };
        let outcome = match result {
            Ok(outcome) => outcome,
            Err(error) if matches!(error.kind(), ErrorKind::Model | ErrorKind::Panic) => {
                return Err(ToolError::new(wording::delegate_failed(&error)));
            }
            Err(error) => return Err(ToolError::fatal(error)),
        };
        match (outcome.stop, outcome.answer().or(outcome.cut_off_text())) {
            (Stop::Paused, _) => Err(context.suspend()),
            (Stop::Failed, _) => Err(ToolError::fatal("a sub-agent's tool failed fatally")),
            (Stop::Answered, Some(answer)) => Ok(answer.into()),
            (stop, Some(answer)) => Ok(wording::delegate_stopped_early(stop, answer).into()),
            (stop, None) => Err(ToolError::new(wording::delegate_failed(&stop))),
        }
    }

    /// This loop within its parent's policy, budgets and depth.
    fn under(&self, parent: &Parent, run: &Run) -> Result<Self, ToolError> {
        let Some(rules) = run.machine.rules_within(&self.config.rules, parent.allowance) else {
            return Err(ToolError::new(wording::TOO_DEEP));
        };
        let mut config = Config { rules, ..Config::clone(&self.config) };
        config.obey(&parent.config, Subordinate::SubAgent);
        Ok(Self { config: Arc::new(config), ..self.clone() })
    }

    /// Runs, and passes the events on to whoever watches the parent.
    async fn run_nested(
        &self,
        run: &mut Run,
        feed: &Feed,
        call_id: &str,
    ) -> Result<Outcome, Error> {
        let events = feed.is_watched().then(|| run.events());
        let forward = async {
            let Some(mut events) = events else { return };
            while let Some(event) = events.next().await {
                feed.send(|| Event::Nested {
                    call_id: call_id.into(),
                    event: event.clone().into(),
                });
            }
        };
        let (result, ()) = join(self.run(run), forward).await;
        result
    }
}

fn only_reads(config: &Config) -> bool {
    let tools = &config.rules.tools;
    // Nobody knows what a source will give later.
    !config.rules.has(Place::Tools) && tools.names().all(|name| tools.effect(name) == Effect::Read)
}

/// A tool that is called outside any run has no parent.
fn parent_of(context: &CallContext) -> Option<&Parent> {
    let caller: &dyn Any = context.site.caller.as_deref()?;
    caller.downcast_ref()
}
