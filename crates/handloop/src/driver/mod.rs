//! Does what the machine says. The rules are there; the waiting is here.

mod ask;
mod clock;
mod compact;
mod delegate;
mod execute;
mod host;
mod job;
mod observe;
mod spans;

use std::{fmt, sync::Arc, time::Duration};

use tracing::Instrument;

use crate::{
    AnyModel, Check, Compactor, Error, ErrorKind, Event, Hooks, Message, Model, ModelInfo, Outcome,
    Record, Run, Settings, Stop, ToolCall, ToolDefinition,
    machine::{Now, Task},
    rules::Rules,
};
use clock::Clock;
pub use observe::Observation;

/// An agent: a model, its tools and the rules between them.
///
/// It keeps no state of its own, so one loop can serve any number of [`Run`]s at once, and a clone
/// is cheap.
#[derive(Clone)]
pub struct Loop {
    pub(crate) config: Arc<Config>,
}

type Condition = dyn Fn(&Run) -> bool + Send + Sync;
type FirstLook = dyn Fn(&Run) -> Vec<ToolCall> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) model: AnyModel,
    pub(crate) name: String,
    pub(crate) instructions: String,
    pub(crate) settings: Settings,
    pub(crate) rules: Rules,
    pub(crate) tool_timeout: Option<Duration>,
    pub(crate) hooks: Vec<Arc<dyn Hooks>>,
    pub(crate) checks: Vec<Arc<dyn Check>>,
    pub(crate) first_looks: Vec<Arc<FirstLook>>,
    pub(crate) stop_conditions: Vec<Arc<Condition>>,
    pub(crate) compactor: Option<Arc<dyn Compactor>>,
    pub(crate) max_depth: u8,
    pub(crate) trace_content: bool,
}

impl Loop {
    /// What is known about its model.
    pub fn model_info(&self) -> ModelInfo {
        self.config.model.info()
    }

    /// Its system prompt.
    pub fn instructions(&self) -> &str {
        &self.config.instructions
    }

    /// How it asks its model to write.
    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    /// What its model is told about its tools.
    pub fn tools(&self) -> &[ToolDefinition] {
        self.config.rules.tools.definitions()
    }

    /// Begins a run with `prompt`, and [runs](Self::run) it.
    ///
    /// # Errors
    /// As for [`run`](Self::run). [`Error::into_run`] gives the run back.
    pub async fn prompt(&self, prompt: impl Into<Message>) -> Result<Run, Error> {
        let mut run = Run::new(prompt);
        match self.run(&mut run).await {
            Ok(_) => Ok(run),
            Err(error) => Err(error.with_run(run)),
        }
    }

    /// Takes steps until the turn ends or pauses. If it has already ended, this gives the same
    /// outcome again; [`Run::push`] begins another.
    ///
    /// Dropping the future stops the model and the tools, and counts as a crash: the next time,
    /// reads run again and a write that had started [waits for the host](Run::held).
    ///
    /// # Errors
    /// If the model gives no response, a tool fails fatally, the journal fails or a hook asks for
    /// the impossible.
    pub async fn run(&self, run: &mut Run) -> Result<Outcome, Error> {
        let span = spans::agent(&self.config, run);
        let steps = async {
            loop {
                if let Some(outcome) = self.step(run).await? {
                    return Ok(outcome);
                }
            }
        };
        let result = steps.instrument(span.clone()).await;
        spans::agent_ended(&span, run, &result);
        result
    }

    /// Takes one step: one response and its calls. Returns the outcome if the turn ended or paused.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub async fn step(&self, run: &mut Run) -> Result<Option<Outcome>, Error> {
        let mut result = self.advance(run).await;
        if !result
            .as_ref()
            .is_err_and(|it| matches!(it.kind(), ErrorKind::Journal | ErrorKind::Conflict))
        {
            let saved = run.save().await;
            result = result.and_then(|outcome| saved.map(|()| outcome));
        }
        let last = match &result {
            Ok(None) => return result,
            Ok(Some(outcome)) => Event::Stopped(outcome.clone()),
            Err(error) => Event::Failed { kind: error.kind() },
        };
        run.feed.send(|| last.clone());
        run.feed.close();
        result
    }

    async fn advance(&self, run: &mut Run) -> Result<Option<Outcome>, Error> {
        let rules = &self.config.rules;
        run.collect_mail();
        if run.messages().is_empty() && run.machine.queue.is_empty() {
            return Err(Error::new(ErrorKind::History, "the run has no prompt yet; `push` one"));
        }
        let clock = Clock::start(run, &rules.budget);
        let mut responded = run.machine.step.is_some();
        let mut fatal = None;
        loop {
            run.collect_mail();
            let halt = fatal.as_ref().map(|_| Stop::Failed).or_else(|| self.reason_to_halt(run));
            let at_us = clock.now();
            match run.machine.next(rules, Now { at_us, halt }) {
                Task::Record(record) => run.record(record),
                Task::Ask { .. } if responded => return Ok(None),
                Task::Ask { notice, last } => {
                    notice.into_iter().for_each(|notice| run.record(Record::Noticed(notice)));
                    responded = self.respond(run, last, &clock).await?;
                }
                Task::Look(index) => run.record(self.look(run, index)),
                Task::Check(answer) => {
                    if let Some(verdict) =
                        clock.unless_halted(self.check(run, &answer, &clock)).await
                    {
                        run.record(verdict);
                    }
                }
                Task::Review(call) => {
                    let verdict = clock.unless_halted(self.review(run, &call, at_us)).await;
                    verdict.into_iter().for_each(|record| run.record(record));
                }
                Task::Execute(calls) => fatal = self.execute(run, calls, &clock).await?,
                Task::Stop(outcome) => {
                    run.record(Record::Stopped { outcome: outcome.clone(), at_us });
                    run.mailbox.cancel.lower();
                    return fatal.map_or(Ok(Some(outcome)), Err);
                }
                Task::Wait(outcome) => {
                    // A cancel that came after the end must not hold back queued messages for ever.
                    if halt.is_some() {
                        run.mailbox.cancel.lower();
                    }
                    return Ok(Some(outcome));
                }
            }
        }
    }

    fn reason_to_halt(&self, run: &Run) -> Option<Stop> {
        let holds = || self.config.stop_conditions.iter().any(|condition| condition(run));
        if run.mailbox.cancel.is_raised() {
            Some(Stop::Cancelled)
        } else {
            (run.machine.is_between_steps() && holds()).then_some(Stop::Condition)
        }
    }
}

impl fmt::Debug for Loop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.config.rules.tools.names().collect();
        let mut fields = f.debug_struct("Loop");
        fields.field("model", &self.config.model).field("tools", &tools).finish_non_exhaustive()
    }
}
