//! The workflow: take a step, hand over what the client has sent, and wait while the run is paused.
//!
//! Runs in flight replay this code. A change to the activities that it starts, or to their order,
//! must go behind `patched`; the recorded history in the replay test is there to catch one that does not.

use std::{pin::pin, time::Duration};

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, ContinueAsNewOptions,
    SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowContextView,
    WorkflowResult, workflows::select,
};

use crate::{
    command::Command,
    step::{StepInput, StepOutput, Steps},
};

/// The most bytes of commands in one payload: half of Temporal's limit.
pub(crate) const PAYLOAD_BYTES: usize = 1 << 20;
/// About 160 steps. A short history is quick for another worker to replay.
const HISTORY_EVENTS: u32 = 1000;
/// Temporal wants a limit. The real ones are the heartbeat and the loop's own.
const STEP_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);

/// All of a workflow's state, which is also what it continues as new with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) run: String,
    pub(crate) heartbeat_timeout_ms: u64,
    /// A command stays here until a step that had it has succeeded.
    pub(crate) inbox: Vec<Command>,
}

#[workflow]
pub(crate) struct RunWorkflow {
    state: State,
    is_paused: bool,
}

#[workflow_methods]
impl RunWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, state: State) -> Self {
        Self { state, is_paused: false }
    }

    #[run(name = "handloop.run")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        loop {
            let output = step(ctx).await?;
            if ctx.state(|workflow| workflow.state.inbox.is_empty()) {
                match output {
                    StepOutput::Active => {}
                    StepOutput::Paused => pause(ctx).await,
                    StepOutput::Ended => return Ok(()),
                    StepOutput::Failed(why) => {
                        return Err(ApplicationFailure::non_retryable(why).into());
                    }
                }
            }
            let is_long = ctx.history_length() >= HISTORY_EVENTS || ctx.continue_as_new_suggested();
            if is_long
                && ctx
                    .state(|workflow| fitting(&workflow.state.inbox) == workflow.state.inbox.len())
            {
                ctx.continue_as_new(
                    ctx.state(|workflow| workflow.state.clone()),
                    ContinueAsNewOptions::default(),
                )?;
            }
        }
    }

    #[signal(name = "handloop.command")]
    pub(crate) fn command(&mut self, _: &mut SyncWorkflowContext<Self>, command: Command) {
        self.state.inbox.push(command);
    }

    #[query(name = "handloop.is_paused")]
    pub(crate) fn is_paused(&self, _: &WorkflowContextView) -> bool {
        self.is_paused && self.state.inbox.is_empty()
    }
}

type Context = WorkflowContext<RunWorkflow>;

/// Runs one activity. A cancel that comes meanwhile interrupts it, and goes with the next.
async fn step(ctx: &Context) -> WorkflowResult<StepOutput> {
    let (input, heartbeat) =
        ctx.state(|workflow| (input(&workflow.state), workflow.state.heartbeat_timeout_ms));
    let handed = input.commands.len();
    let can_interrupt = input.then_step && !input.commands.contains(&Command::Cancel);

    let token = WorkflowCancellationToken::new();
    let options = ActivityOptions::with_start_to_close_timeout(STEP_TIMEOUT)
        .heartbeat_timeout(Duration::from_millis(heartbeat))
        .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_WAIT).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(token.clone());
    let mut activity = pin!(ctx.execute_activity(Steps::step, input, options.build()));
    if can_interrupt {
        let mut cancelled =
            pin!(ctx.wait_condition(|workflow| workflow.state.inbox.contains(&Command::Cancel)));
        select! {
            output = activity => return Ok(delivered(ctx, handed, output?)),
            by_client = cancelled => {
                if by_client.is_err() {
                    cancel(ctx);
                }
            }
        }
        token.cancel();
    }
    match activity.await {
        Ok(output) => Ok(delivered(ctx, handed, output)),
        Err(_) if token.is_cancelled() => Ok(StepOutput::Active),
        Err(error) => Err(error.into()),
    }
}

/// The commands that fit, up to the first cancel: what follows that belongs to another turn.
fn input(state: &State) -> StepInput {
    let cancel = state.inbox.iter().position(|command| *command == Command::Cancel);
    let due = &state.inbox[..cancel.map_or(state.inbox.len(), |at| at + 1)];
    let commands = due[..fitting(due).max(1).min(due.len())].to_vec();
    StepInput { run: state.run.clone(), then_step: commands.len() == due.len(), commands }
}

/// How many of the commands one payload can hold.
fn fitting(commands: &[Command]) -> usize {
    let mut bytes = 0;
    let fits = |command: &&Command| {
        bytes += command.size() + 1;
        bytes <= PAYLOAD_BYTES
    };
    commands.iter().take_while(fits).count()
}

fn delivered(ctx: &Context, commands: usize, output: StepOutput) -> StepOutput {
    ctx.state_mut(|workflow| drop(workflow.state.inbox.drain(..commands)));
    output
}

async fn pause(ctx: &Context) {
    ctx.state_mut(|workflow| workflow.is_paused = true);
    let woken = ctx.wait_condition(|workflow| !workflow.state.inbox.is_empty()).await;
    if woken.is_err() {
        cancel(ctx);
    }
    ctx.state_mut(|workflow| workflow.is_paused = false);
}

/// A cancel from Temporal's own tools ends the turn as the client's does.
fn cancel(ctx: &Context) {
    ctx.state_mut(|workflow| workflow.state.inbox.push(Command::Cancel));
}
