//! A loop as a tool.
//!
//! The sub-agent's journal is its parent's: each of its records is stored there, inside a
//! [`Record::Nested`], before it acts. So it is resumed, paused and counted as the parent is.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use super::{Config, Loop};
use crate::{
    AnyTool, Append, BeforeTool, Budget, CallContext, Effect, ErrorKind, Event, Hooks, Journal,
    JournalError, JournalErrorKind, Permission, Record, Run, Stop, ToolError, ToolOptions,
    ToolOutput, WithContext, sync::lock, tool_fn, wording,
};

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to do, with all that is needed to do it. The agent sees nothing else of this conversation.
    #[schemars(length(min = 1))]
    task: String,
}

/// What a call's context holds of the run that made it.
pub(super) struct Parent {
    pub(super) config: Arc<Config>,
    /// What the call may still spend.
    pub(super) allowance: Budget,
    /// There is room for one sub-agent in a call's records.
    pub(super) journal: Mutex<Option<Relay>>,
}

/// A journal that hands its records to the parent's driver, and waits until that has stored them.
pub(super) struct Relay {
    pub(super) call: Arc<str>,
    pub(super) earlier: Vec<Record>,
    pub(super) sender: mpsc::UnboundedSender<Relayed>,
}

pub(super) type Relayed = (Vec<Record>, oneshot::Sender<()>);

#[async_trait]
impl Journal for Relay {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        Ok(self.earlier.iter().skip(from as usize).cloned().collect())
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        let nest = |record: &Record| Record::Nested {
            call: self.call.clone(),
            record: Box::new(record.clone()),
        };
        let (stored, confirmation) = oneshot::channel();
        let _ = self.sender.send((append.records().iter().map(nest).collect(), stored));
        confirmation
            .await
            .map_err(|_| JournalError::new(JournalErrorKind::Other, "the parent run has stopped"))
    }
}

/// A parent's say in which calls may run, without its other hooks.
struct Policy(Arc<dyn Hooks>);

#[async_trait]
impl Hooks for Policy {
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Permission {
        self.0.before_tool(call).await
    }
}

impl Loop {
    /// Makes the loop a tool that takes a `task` and returns the answer: a sub-agent, with a
    /// context of its own.
    ///
    /// Its calls also pass the parent's `before_tool` hooks, and one that is held pauses the parent.
    /// What it spends counts against the parent's budgets, and its events arrive as
    /// [`Event::Nested`]. It is a read if all its own tools are, and has no timeout.
    pub fn into_tool(self, name: impl Into<String>, description: impl Into<String>) -> AnyTool {
        let tools = &self.config.rules.tools;
        let only_reads = tools.names().all(|name| tools.effect(name) == Effect::Read);
        // Running it again goes on from its records, and repeats none of its writes.
        let options = ToolOptions::new(if only_reads { Effect::Read } else { Effect::Idempotent });
        let delegate =
            move |WithContext(Args { task }, context)| self.clone().delegate(task, context);
        tool_fn(name, description, delegate).with_options(options.with_timeout(None))
    }

    async fn delegate(self, task: String, context: CallContext) -> Result<ToolOutput, ToolError> {
        let parent = context.site.caller.as_ref().and_then(|it| it.downcast_ref::<Parent>());
        let mut run = match parent.and_then(|parent| lock(&parent.journal).take()) {
            Some(relay) => Run::open(relay).await.map_err(ToolError::fatal)?,
            None => Run::default(),
        };
        let agent = parent.map_or(Ok(self.clone()), |parent| self.under(parent, &run))?;
        run.values = context.values.clone();
        if run.messages().is_empty() {
            run.push(task);
        }

        let site = &context.site;
        let events = site.feed.is_watched().then(|| run.events());
        let forward = async {
            let Some(mut events) = events else { return };
            while let Some(event) = events.next().await {
                site.feed.send(|| Event::Nested {
                    call_id: (*site.call_id).into(),
                    event: Box::new(event.clone()),
                });
            }
        };
        let outcome = futures::future::join(agent.run(&mut run), forward).await.0.map_err(
            |error| match error.kind() {
                ErrorKind::Model => ToolError::new(wording::delegate_failed(&error)),
                _ => ToolError::fatal(error),
            },
        )?;
        match (outcome.stop, outcome.answer) {
            (Stop::Paused, _) => Err(context.suspend()),
            (Stop::Failed, _) => Err(ToolError::fatal("a sub-agent's tool failed fatally")),
            (Stop::Answered, Some(answer)) => Ok(answer.into()),
            (stop, Some(answer)) => Ok(wording::delegate_stopped_early(stop, &answer).into()),
            (stop, None) => Err(ToolError::new(wording::delegate_failed(&stop))),
        }
    }

    /// This loop within its parent's policy, budgets and depth.
    fn under(&self, parent: &Parent, run: &Run) -> Result<Self, ToolError> {
        let mut config = Config::clone(&self.config);
        let depth = parent
            .config
            .max_depth
            .checked_sub(1)
            .ok_or_else(|| ToolError::new(wording::TOO_DEEP))?;
        config.max_depth = config.max_depth.min(depth);
        config.hooks.extend(
            parent.config.hooks.iter().map(|it| Arc::new(Policy(it.clone())) as Arc<dyn Hooks>),
        );
        config.rules.budget = config.rules.budget.within(parent.allowance, run.machine.spent);
        Ok(Self { config: Arc::new(config) })
    }
}
