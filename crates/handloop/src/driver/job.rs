//! One call, run so that nothing its tool does can break the run.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use serde_json::Value;

use super::{Clock, Config, Loop, delegate::Parent, spans};
use crate::{
    AfterTool, CallContext, Error, ErrorKind, Hold, Message, Record, Run, Status, ToolCall,
    ToolError, ToolOutput,
    cause::BoxError,
    output::{self, Share},
    tool::CallSite,
    values::Values,
    wording,
};

impl Loop {
    pub(super) fn job(
        &self,
        run: &Run,
        call: ToolCall,
        parent: Parent,
        share: Share,
        clock: &Clock,
    ) -> Job {
        let rules = &self.config.rules;
        let options =
            rules.tools.get(call.name()).map(|tool| tool.options().clone()).unwrap_or_default();
        // Under a time budget, a slow tool must leave time for the answer.
        let answer_time = Duration::from_micros(run.machine.next_request(rules).time_us) * 2;
        let spare = clock.time_left().and_then(|left| left.checked_sub(answer_time));
        let timeout = options.timeout.unwrap_or(self.config.tool_timeout);
        let site = CallSite {
            run_id: run.id.clone(),
            call_id: call.id.clone(),
            feed: run.feed.clone(),
            cancelled: Default::default(),
            caller: Some(Box::new(parent)),
        };
        Job {
            config: self.config.clone(),
            site: Arc::new(site),
            values: run.values.clone(),
            timeout: timeout.into_iter().chain(spare).min(),
            budget: share.bytes(options.output_budget),
            prompt: run.machine.request().cloned(),
            call,
        }
    }
}

/// One call, with all that it needs to run apart from its run.
pub(super) struct Job {
    config: Arc<Config>,
    call: ToolCall,
    site: Arc<CallSite>,
    values: Values,
    prompt: Option<Message>,
    timeout: Option<Duration>,
    budget: usize,
}

pub(super) struct Done {
    call: ToolCall,
    pub(super) status: Status,
    pub(super) output: ToolOutput,
    pub(super) budget: usize,
    fatal: Option<BoxError>,
    is_suspended: bool,
}

impl Done {
    pub(super) fn into_record(self, at_us: u64) -> Record {
        match self.is_suspended {
            true => Record::Held { call: self.call.id, hold: Hold::Suspended, at_us },
            false => output::finished(&self.call, self.status, self.output, self.budget, at_us),
        }
    }

    pub(super) fn take_fatal(&mut self) -> Result<(), Error> {
        let Some(cause) = self.fatal.take() else { return Ok(()) };
        let message = format!("the tool `{}` failed fatally", self.call.name());
        Err(Error::new(ErrorKind::Tool, message).caused_by(cause))
    }
}

impl Job {
    pub(super) async fn run(self) -> Done {
        let returned = self.call_tool().await;
        let is_suspended = returned.as_ref().is_err_and(|error| error.suspends);
        let reviewed = match returned {
            Err(error) if is_suspended => Ok((Status::Failed, error.message().into())),
            Ok(output) => self.after_tool(Status::Ok, output).await,
            Err(error) if error.is_fatal() => Err(error.into_error()),
            Err(error) => self.after_tool(Status::Failed, error.message().into()).await,
        };
        let (status, output, fatal) = match reviewed {
            Ok((status, output)) => (status, output, None),
            Err(cause) => (Status::Failed, wording::FATAL.into(), Some(cause)),
        };
        spans::tool_ended(&self.config, status, &output);
        Done { call: self.call, status, output, budget: self.budget, fatal, is_suspended }
    }

    async fn call_tool(&self) -> Result<ToolOutput, ToolError> {
        let (tools, name) = (&self.config.rules.tools, self.call.name());
        // A stored run can be resumed by a loop with other tools.
        let unknown = || ToolError::new(wording::unknown_tool(name, tools.names()));
        let tool = tools.get(name).ok_or_else(unknown)?;
        let mut context = CallContext::at(self.site.clone(), self.values.clone(), self.budget);
        context.prompt = self.prompt.clone();

        let mut abandoned = CancelOnDrop(Some(&self.site));
        let call = AssertUnwindSafe(tool.call_with(arguments(&self.call), context)).catch_unwind();
        let returned = match self.timeout {
            Some(limit) => (tokio::time::timeout(limit, call).await)
                .map_err(|_| ToolError::new(wording::timed_out(name, limit)))?,
            None => call.await,
        };
        abandoned.0 = None;
        returned.map_err(|panic| ToolError::new(wording::panicked(name, panic_message(&*panic))))?
    }

    /// A hook that panics is fatal, since it may have been about to redact the output.
    async fn after_tool(
        &self,
        status: Status,
        output: ToolOutput,
    ) -> Result<(Status, ToolOutput), BoxError> {
        let mut view = AfterTool { call: &self.call, values: &self.values, status, output };
        for hooks in &self.config.hooks {
            let ran = AssertUnwindSafe(hooks.after_tool(&mut view)).catch_unwind().await;
            ran.map_err(|panic| format!("`after_tool` panicked: {}", panic_message(&*panic)))?;
        }
        Ok((view.status, view.output))
    }
}

/// Tells whatever a tool began that nobody waits for it any more.
struct CancelOnDrop<'a>(Option<&'a CallSite>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.inspect(|site| site.cancelled.raise());
    }
}

/// A call in a run holds valid JSON. If damaged records say otherwise, the schema refuses null.
pub(super) fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(call.arguments()).unwrap_or_default()
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
