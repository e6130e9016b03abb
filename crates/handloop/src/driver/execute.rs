//! Reviewing a step's calls, and running them.

use std::{future::poll_fn, task::Poll};

use futures::future::Either;
use tokio::{sync::mpsc, task::JoinSet};
use tracing::Instrument;

use super::{
    Clock, Loop,
    delegate::{Parent, Relay},
    job::arguments,
    spans,
};
use crate::{
    BeforeTool, Error, ErrorKind, Hold, Permission, Record, Run, Status, ToolCall, ToolResult,
    wording,
};

impl Loop {
    pub(super) async fn review(&self, run: &Run, call: &ToolCall, at_us: u64) -> Record {
        let mut verdict = Record::Allowed { call: call.id.clone() };
        if self.config.hooks.is_empty() {
            return verdict;
        }
        let effect = self.config.rules.tools.effect(call.name());
        let mut view = BeforeTool { run, call, effect, arguments: arguments(call) };
        for hooks in &self.config.hooks {
            match hooks.before_tool(&mut view).await {
                Permission::Allow => {}
                Permission::Ask => {
                    verdict = Record::Held { call: call.id.clone(), hold: Hold::Approval, at_us }
                }
                Permission::Deny(reason) => {
                    let result = ToolResult::new(call, Status::Denied, wording::denied(&reason));
                    return Record::settled(result, at_us);
                }
            }
        }
        verdict
    }

    /// Runs the calls together and stores each result as it comes. Returns a tool's fatal error.
    /// After that or a halt, calls are still open, and the machine closes them.
    pub(super) async fn execute(
        &self,
        run: &mut Run,
        calls: Vec<ToolCall>,
        clock: &Clock,
    ) -> Result<Option<Error>, Error> {
        let rules = &self.config.rules;
        for call in &calls {
            run.record(Record::Started {
                call: call.id.clone(),
                effect: rules.tools.effect(call.name()),
            });
        }
        run.save().await?;

        // Each call is a task of its own, so one that blocks its thread cannot hold up a cancel.
        let mut tasks = JoinSet::new();
        let (sender, mut relayed) = mpsc::unbounded_channel();
        // The calls after these were promised their share of the budget when the reply was read.
        let mut spent = run.machine.spent;
        spent.calls += run.machine.step.as_ref().map_or(0, |step| step.unstarted());
        let allowance = rules.budget.allowance(spent, run.machine.next_request(rules), calls.len());
        for call in calls {
            let child = run.machine.step.as_ref().and_then(|step| step.child(call.id()));
            let earlier = child.map(|(_, records)| records.clone()).unwrap_or_default();
            let relay = Relay { call: call.id.clone(), earlier, sender: sender.clone() };
            let parent =
                Parent { config: self.config.clone(), allowance, journal: Some(relay).into() };
            let span = spans::tool(&self.config, &call);
            tasks.spawn(
                self.job(run, call, parent, run.output_share(), clock).run().instrument(span),
            );
        }
        loop {
            let next = poll_fn(|cx| match relayed.poll_recv(cx) {
                Poll::Ready(Some(batch)) => Poll::Ready(Either::Left(batch)),
                _ => tasks.poll_join_next(cx).map(Either::Right),
            });
            match clock.unless_halted(next).await {
                Some(Either::Left((records, stored))) => {
                    // A sub-agent that was given up on can still have sent something.
                    let is_open = |run: &Run, id: &str| {
                        run.machine.step.as_ref().is_some_and(|it| it.call(id).is_some())
                    };
                    if matches!(records.first(), Some(Record::Nested { call, .. }) if is_open(run, call))
                    {
                        records.into_iter().for_each(|record| run.record(record));
                        run.save().await?;
                        let _ = stored.send(());
                    }
                }
                Some(Either::Right(Some(joined))) => {
                    // A job catches every panic, so it fails only when the runtime shuts down.
                    let mut done =
                        joined.map_err(|error| Error::new(ErrorKind::Tool, error.to_string()))?;
                    let fatal = done.take_fatal().err();
                    run.record(done.into_record(clock.now()));
                    if fatal.is_some() {
                        return Ok(fatal);
                    }
                    run.save().await?;
                }
                Some(Either::Right(None)) | None => return Ok(None),
            }
        }
    }
}
