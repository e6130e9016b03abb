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
    machine::{Order, output},
    message::Status,
    record::{Hold, Record},
    run::Run,
    support::{cause::BoxError, panic::caught},
    tool::{CallContext, CallSite, ToolError, ToolOutput},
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
    is_suspended: bool,
}

impl Job {
    pub(crate) fn new(config: &Arc<Config>, run: &Run, order: Order, relay: Option<Relay>) -> Self {
        let parent = Parent {
            config: config.clone(),
            feed: run.feed.clone(),
            allowance: order.allowance,
            relay: Mutex::new(relay),
        };
        let site = CallSite::new(run.id.clone(), order.call.id.clone(), Some(Box::new(parent)));
        let mut context = CallContext::at(site, run.values.clone(), order.output_bytes);
        context.prompt = run.prompt().cloned();
        Self { config: config.clone(), order, context }
    }

    pub(crate) async fn run(self) -> Done {
        let returned = self.call_tool().await;
        let is_suspended = returned.as_ref().is_err_and(|error| error.suspends);
        let reviewed = match returned {
            Ok(output) => self.after_tool(Status::Ok, output).await,
            Err(error) if is_suspended => Ok((Status::Failed, error.message().into())),
            Err(error) if error.is_fatal() => Err(error.into_error()),
            Err(error) => self.after_tool(Status::Failed, error.message().into()).await,
        };
        let (status, output, fatal) = match reviewed {
            Ok((status, output)) => (status, output, None),
            Err(cause) => {
                let message = format!("the tool `{}` failed fatally", self.order.call.name());
                let error = Error::new(ErrorKind::Tool, message).caused_by(cause);
                (Status::Failed, wording::FATAL.into(), Some(error))
            }
        };
        spans::tool_ended(&self.config, status, &output);
        Done { order: self.order, status, output, fatal, is_suspended }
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

    /// A hook that panics is fatal, since it may have been about to redact the output.
    async fn after_tool(
        &self,
        status: Status,
        output: ToolOutput,
    ) -> Result<(Status, ToolOutput), BoxError> {
        let (call, values) = (&self.order.call, &self.context.values);
        let mut view = AfterTool { call, values, status, output };
        for hooks in &self.config.hooks {
            if let Err(message) = caught(async { hooks.after_tool(&mut view).await }).await {
                return Err(format!("`after_tool` panicked: {message}").into());
            }
        }
        Ok((view.status, view.output))
    }
}

impl Done {
    pub(super) fn into_record(self, at_us: u64) -> Record {
        let Order { call, output_bytes, .. } = self.order;
        if self.is_suspended {
            return Record::Held { call: call.id, hold: Hold::Suspended, at_us };
        }
        output::finished(&call, self.status, self.output, output_bytes, at_us)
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
