//! One call, run so that nothing its tool does can break the run.

use std::sync::{Arc, Mutex};

use super::{
    config::Config,
    parent::{Parent, Relay},
    spans,
};
use crate::{
    error::Error,
    error_kind::ErrorKind,
    hooks::AfterTool,
    machine::Order,
    message::Status,
    outcome::Outcome,
    record::{Hold, Record},
    run::Run,
    support::panic::caught,
    tool::{CallContext, CallSite, Form, ToolError, ToolOutput},
    wording,
};

/// One call, with all that it needs to run apart from its run.
pub(crate) struct Job {
    config: Arc<Config>,
    order: Order,
    context: CallContext,
}

/// What came of a job.
pub(crate) struct Done {
    pub(crate) order: Order,
    pub(crate) status: Status,
    pub(crate) output: ToolOutput,
    pub(crate) fatal: Option<Error>,
    /// How a hook has said that the turn must end.
    halting: Option<Outcome>,
    is_suspended: bool,
    form: Option<Box<Form>>,
}

impl Job {
    pub(crate) fn new(config: &Arc<Config>, run: &Run, order: Order, relay: Option<Relay>) -> Self {
        let parent = Parent {
            config: config.clone(),
            feed: run.feed.clone(),
            meters: run.meters.clone(),
            allowance: order.allowance,
            relay: Mutex::new(relay),
        };
        let site = CallSite::new(run.id.clone(), order.call.id.clone(), Some(Box::new(parent)));
        let mut context = CallContext::at(site, run.values.clone(), order.output_bytes);
        context.prompt = run.prompt().cloned();
        context.filled_form.clone_from(&order.filled_form);
        Self { config: config.clone(), order, context }
    }

    pub(crate) async fn run(self) -> Done {
        let returned = self.call_tool().await;
        let is_suspended = returned.as_ref().is_err_and(|error| error.suspends);
        let form = returned.as_ref().err().and_then(ToolError::form).cloned().map(Box::new);
        let reviewed = match returned {
            Ok(output) => self.after_tool(Status::Ok, output).await,
            Err(error) if is_suspended => Ok((Status::Failed, error.message().into(), None)),
            Err(error) if error.is_fatal() => Err(self.fatal().caused_by(error.into_error())),
            Err(error) => self.after_tool(Status::Failed, error.to_output()).await,
        };
        let ((status, output, halting), fatal) = match reviewed {
            Ok(reviewed) => (reviewed, None),
            Err(error) => ((Status::Failed, wording::FATAL.into(), None), Some(error)),
        };
        spans::tool_ended(&self.config, status, &output);
        Done { order: self.order, status, output, fatal, halting, is_suspended, form }
    }

    fn fatal(&self) -> Error {
        Error::new(ErrorKind::Tool, format!("the tool `{}` failed fatally", self.order.call.name()))
    }

    async fn call_tool(&self) -> Result<ToolOutput, ToolError> {
        let (tools, name) = (&self.config.rules.tools, self.order.call.name());
        // A stored run can be resumed by a loop with other tools.
        let Some(tool) = tools.get(name) else {
            return Err(ToolError::new(wording::unknown_tool(name, tools.names())));
        };
        let mut guard = CancelOnDrop { context: &self.context, has_returned: false };
        let calling = tool.call_with(self.order.call.parsed_arguments(), self.context.clone());
        // A tool can also panic when it is dropped, which is what its timeout does to it.
        let returned = caught(async {
            match self.order.timeout {
                Some(limit) => tokio::time::timeout(limit, calling).await.map_err(|_| limit),
                None => Ok(calling.await),
            }
        });
        match returned.await {
            Ok(Ok(returned)) => {
                guard.has_returned = true;
                returned
            }
            Ok(Err(limit)) => Err(ToolError::new(wording::timed_out(name, limit))),
            Err(message) => Err(ToolError::new(wording::panicked(name, &message))),
        }
    }

    /// A hook that panics or fails is fatal, since it may have been about to redact the output.
    async fn after_tool(
        &self,
        status: Status,
        output: ToolOutput,
    ) -> Result<(Status, ToolOutput, Option<Outcome>), Error> {
        let (call, values) = (&self.order.call, &self.context.values);
        let mut view = AfterTool { call, values, status, output, halt: None };
        let mut halting = None;
        for hooks in &self.config.hooks {
            if let Err(message) = caught(async { hooks.after_tool(&mut view).await }).await {
                return Err(self.fatal().caused_by(format!("`after_tool` panicked: {message}")));
            }
            if let Some(halt) = view.halt.take() {
                halting.get_or_insert(halt.into_outcome()?);
            }
        }
        Ok((view.status, view.output, halting))
    }
}

impl Done {
    /// A halt comes first, so that no crash leaves the result without it.
    pub(super) fn into_records(self, at_us: u64) -> Vec<Record> {
        if self.is_suspended {
            let (call, hold) = (self.order.call.id, Hold::Suspended);
            return vec![Record::Held {
                call,
                hold,
                reason: None,
                form: self.form,
                amended: None,
                at_us,
            }];
        }
        let mut records = self.order.finished(self.status, self.output, at_us);
        if let Some(outcome) = self.halting {
            records.insert(0, Record::Halted { outcome, at_us });
        }
        records
    }
}

/// Tells whatever a tool began that nobody waits for it any more.
struct CancelOnDrop<'a> {
    context: &'a CallContext,
    has_returned: bool,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if !self.has_returned {
            self.context.cancel();
        }
    }
}
