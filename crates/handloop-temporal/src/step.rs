//! The activity: one step of one run.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use handloop::{Error, ErrorKind, Journal, Loop, Run, RunHandle, RunState, Stop};
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::timeout;

use crate::{
    cache::Cache,
    command::Command,
    lease::{Lease, Leased, Renewed, withdraws_call},
};

const SAVE_AGAIN: Duration = Duration::from_secs(1);
const SCREENING_BEFORE_CANCEL: Duration = Duration::from_secs(5);
const MAX_FAILURE_CHARACTERS: usize = 2000;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StepInput {
    pub(crate) run: String,
    pub(crate) commands: Vec<Command>,
    /// False if more commands are to come first.
    pub(crate) then_step: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepOutput {
    Active,
    Paused,
    Ended,
    /// A result and not an error, so that Temporal does not retry what the model's adapter already has.
    Failed(String),
}

pub(crate) type Journals = dyn Fn(&str) -> Arc<dyn Journal> + Send + Sync;
pub(crate) type OnOpen = Box<dyn Fn(&str, &mut Run) + Send + Sync>;

pub(crate) struct Steps {
    pub(crate) temporal: temporalio_client::Client,
    pub(crate) journals: Arc<Journals>,
    pub(crate) agent: Loop,
    pub(crate) on_open: OnOpen,
    pub(crate) heartbeat: Duration,
    pub(crate) cache: Cache<(Run, Arc<Leased>)>,
}

#[activities]
impl Steps {
    #[activity(name = "handloop.step")]
    pub(crate) async fn step(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: StepInput,
    ) -> Result<StepOutput, ActivityError> {
        let lease = Lease::new(&self.temporal, &ctx);
        let work = AssertUnwindSafe(self.work(input, lease, &ctx)).catch_unwind();
        let output = tokio::select! {
            output = work => output.unwrap_or_else(|_| Ok(failed("a hook or the model panicked"))),
            never = heartbeats(&ctx, self.heartbeat) => never,
        };
        // Only what another attempt could do better is an error: the journal, or this worker's end.
        output.map_err(|why| temporalio_sdk::ApplicationFailure::new(why).into())
    }
}

impl Steps {
    async fn work(
        &self,
        StepInput { run: name, mut commands, then_step }: StepInput,
        lease: Lease,
        ctx: &ActivityContext,
    ) -> Result<StepOutput, String> {
        // A cancel would keep the prompt checks from seeing the messages that came before it.
        let cancel = commands.pop_if(|last| *last == Command::Cancel);
        let (mut run, journal) = loop {
            let (mut run, journal) = match self.open(&name, lease.clone()).await {
                Ok((run, _)) if run.records().len() == 1 => {
                    return Ok(failed("its journal is empty"));
                }
                Ok(opened) => opened,
                Err(error) => return settle(&error),
            };
            for command in commands.iter().cloned() {
                command.apply(&mut run);
            }
            if !commands.iter().any(Command::is_message) {
                break (run, journal);
            }
            let patience = if cancel.is_some() { SCREENING_BEFORE_CANCEL } else { Duration::MAX };
            let screened = tokio::select! {
                screened = timeout(patience, self.agent.screen(&mut run)) => screened,
                () = ctx.cancelled() => return Err("the worker gave the step up".into()),
            };
            match screened {
                Ok(Ok(())) => break (run, journal),
                // The workflow forgets a message once this step succeeds, so without it the step must not.
                Ok(Err(why)) if cancel.is_none() || settle(&why).is_err() => {
                    return Err(why.to_string());
                }
                // A check that is down must not make a run impossible to cancel.
                _ => commands.retain(|command| !command.is_message()),
            }
        };
        if let Some(cancel) = cancel {
            cancel.apply(&mut run);
        }

        let handle = run.handle();
        let stepped = tokio::select! {
            stepped = self.advance(&mut run, then_step) => stepped,
            // Dropping the step is a crash, which the journal is made for.
            () = abandoned(ctx, lease, handle) => return Err("the worker gave the step up".into()),
        };
        let output = match stepped {
            Ok(None) => StepOutput::Active,
            Ok(Some(Stop::Paused)) => StepOutput::Paused,
            Ok(Some(stop)) if stop == Stop::Cancelled || run.queued().is_empty() => {
                StepOutput::Ended
            }
            // A limit ended the turn, and a message waits to begin the next.
            Ok(Some(_)) => StepOutput::Active,
            Err(error) => return settle(&error),
        };
        // A cancel that came too late for this step would be left raised for another.
        if !ctx.is_cancelled() {
            self.cache.put(name, (run, journal));
        }
        Ok(output)
    }

    async fn advance(&self, run: &mut Run, then_step: bool) -> Result<Option<Stop>, Error> {
        let mut stepped = if then_step { self.agent.step(run).await } else { Ok(None) };
        // The loop leaves a supplied result unstored if the hooks could not see it, but the workflow
        // is about to forget it.
        let has_journal = !stepped
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Journal | ErrorKind::Conflict));
        if has_journal && let Err(error) = run.save().await {
            stepped = Err(error);
        }
        // Only this worker has the reply or the result that could not be stored. Giving up would
        // have the model asked again at each attempt, for as long as the journal fails.
        let has_failed = |error: &Error| error.kind() == ErrorKind::Journal;
        if stepped.as_ref().is_err_and(has_failed)
            && !run.records().last().is_some_and(withdraws_call)
        {
            while run.save().await.as_ref().is_err_and(has_failed) {
                tokio::time::sleep(SAVE_AGAIN).await;
            }
        }
        Ok(stepped?.map(|outcome| outcome.stop()))
    }

    async fn open(&self, name: &str, lease: Lease) -> Result<(Run, Arc<Leased>), Error> {
        if let Some((mut run, journal)) = self.cache.take(name) {
            let had_stopped = run.state() != RunState::Active;
            if run.catch_up().await.is_ok() {
                journal.hold(lease);
                if had_stopped {
                    (self.on_open)(name, &mut run);
                }
                return Ok((run, journal));
            }
        }
        let journal = Arc::new(Leased::new((self.journals)(name), lease));
        let mut run = Run::open(journal.clone()).await?;
        (self.on_open)(name, &mut run);
        Ok((run, journal))
    }
}

fn settle(error: &Error) -> Result<StepOutput, String> {
    match error.kind() {
        ErrorKind::Journal | ErrorKind::Conflict => Err(error.to_string()),
        _ => Ok(failed(&error.to_string())),
    }
}

fn failed(why: &str) -> StepOutput {
    StepOutput::Failed(why.chars().take(MAX_FAILURE_CHARACTERS).collect())
}

/// However long the interval, three can be lost before Temporal gives up on the step.
async fn heartbeats<T>(ctx: &ActivityContext, interval: Duration) -> T {
    let interval = ctx.info().heartbeat_timeout.map_or(interval, |limit| interval.min(limit / 4));
    loop {
        tokio::time::sleep(interval).await;
        // It fails only if its details cannot be encoded, and there are none.
        let _ = ctx.record_heartbeat(()).await;
    }
}

/// Ends if Temporal gives up on the step or the worker shuts down. The SDK reports the workflow's
/// cancel in the same way, so we ask which it was, and pass a cancel on to the run.
async fn abandoned(ctx: &ActivityContext, lease: Lease, run: RunHandle) {
    ctx.cancelled().await;
    if let Ok(Renewed::ToCancel) = lease.renew().await {
        run.cancel();
        std::future::pending().await
    }
}
