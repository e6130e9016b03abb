//! Calls that the host makes, outside any step.

use std::sync::Arc;

use serde_json::Value;
use tokio::task::JoinSet;

use crate::{
    driver::{Clock, Config, Done, Job, Loop},
    error::Error,
    machine::{Ended, Failure, Halt, Order, Review, output},
    message::{Message, Part, Role, Status, ToolCall, ToolResult},
    model::Model,
    run::Run,
    support::id,
    wording,
};

/// What came of a call that the host made with [`Loop::call_tool`]. The model knows nothing of it
/// unless you give it to [`Run::observe`].
///
/// ```
/// use handloop::{Loop, Run, json, testing::ScriptedModel, tool_fn};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let clock = tool_fn("clock", "Returns the time.", async |()| Ok("09:41".into()));
/// let agent = Loop::builder(ScriptedModel::new()).tool(clock).build()?;
/// let mut run = Run::new("Am I late?");
///
/// let observation = agent.call_tool(&run, "clock", json!({})).await?;
/// assert_eq!(observation.result().text(), "09:41");
/// run.observe(&observation);
/// assert!(run.messages()[1].text().contains("09:41"));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Observation {
    call: ToolCall,
    result: ToolResult,
    data: Option<Value>,
}

impl Observation {
    /// The result, as a model would get it.
    pub fn result(&self) -> &ToolResult {
        &self.result
    }

    /// What the tool attached for the host.
    pub fn data(&self) -> Option<&Value> {
        self.data.as_ref()
    }

    /// It goes to the model as the user's words, since a call that the model never made has no
    /// signature and some providers would refuse it.
    pub(crate) fn to_message(&self) -> Message {
        let text =
            wording::observation(self.call.name(), self.call.arguments(), self.result.text());
        let mut parts = vec![Part::text(text)];
        parts.extend(self.result.media().iter().cloned().map(Part::from));
        Message::new(Role::User, parts)
    }
}

impl Loop {
    /// Runs a tool for the host, and records nothing: no change that it makes, and no hook's halt.
    ///
    /// Validation, the hooks on calls, the timeout and the output budget apply. You are the one who
    /// would approve it, so `Ask` lets it run. The run lends its values, its handle cancels the call, and
    /// its [events](Run::events) carry the tool's progress and then end.
    ///
    /// # Errors
    /// If the tool fails fatally, or a hook fails. Any other failure is in the result.
    pub async fn call_tool(
        &self,
        run: &Run,
        name: &str,
        arguments: Value,
    ) -> Result<Observation, Error> {
        let _closing = run.feed.close_on_drop();
        let mut call = ToolCall::new(name, arguments.to_string());
        call.id = id::unique().into();
        let calling = self.call_for_host(run, &call);
        let (result, data) = match Clock::start(run).wait(calling).await {
            Ok(called) => called?,
            Err(_) => {
                run.mailbox.cancel.lower();
                (ToolResult::new(&call, Status::Interrupted, wording::INTERRUPTED), None)
            }
        };
        Ok(Observation { call, result, data })
    }

    /// The call's result, and its data for the host.
    async fn call_for_host(
        &self,
        run: &Run,
        call: &ToolCall,
    ) -> Result<(ToolResult, Option<Value>), Error> {
        let refused = |status, text| Ok((ToolResult::new(call, status, text), None));
        let halted = |halt: Halt| {
            halt.into_outcome()?;
            refused(Status::Skipped, wording::NOT_STARTED)
        };
        let config = self.config.serving(&run.machine)?;
        let sourced = match config.sourced_tools(run).await {
            Ok(sourced) => sourced,
            Err(halt) => return halted(halt),
        };
        let config = Config::clone(&config).equipped(&run.machine, Some(sourced));
        let config = Arc::new(config.map_err(Failure::Mistake)?);
        let order = Order::for_host(call.clone(), &config.rules, &config.model.info());

        // The hooks see only valid calls. Any other fails before its tool runs.
        if order.tool.as_ref().is_some_and(|tool| tool.accepts(&call.parsed_arguments())) {
            let mut review = Review::for_host(call.clone(), order.effect, order.output_bytes);
            if let Err(halt) = config.before_tool(run, &mut review).await {
                return halted(halt);
            }
            if let Some(denial) = review.denial() {
                return Ok((denial, None));
            }
        }
        let mut jobs = JoinSet::new();
        jobs.spawn(Job::new(&config, run, order, None).run());
        let Some(Ok(Done { order, ended })) = jobs.join_next().await else {
            return refused(Status::Interrupted, wording::INTERRUPTED);
        };
        let Ended::Returned(returned) = ended? else {
            return refused(Status::Failed, wording::CANNOT_WAIT);
        };
        let data = returned.output.data.clone();
        Ok((output::result(call, returned.status, returned.output, order.output_bytes), data))
    }
}

impl Run {
    /// Adds what the host saw to the model's context, without beginning a turn. If calls are open,
    /// it lands after their results.
    pub fn observe(&mut self, observation: &Observation) {
        self.record(self.machine.observed(observation.to_message()));
    }
}
