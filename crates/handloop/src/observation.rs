//! Calls that the host makes, outside any step.

use serde_json::Value;

use tokio::task::JoinSet;

use crate::{
    driver::{Clock, Job, Loop},
    error::Error,
    machine::{Failure, Order, output},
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
    /// Validation, the timeout, `after_tool` and the output budget apply, and `before_tool` does
    /// not. The run lends its values, its handle cancels the call, and its [events](Run::events)
    /// carry the tool's progress and then end.
    ///
    /// # Errors
    /// If the tool fails fatally. Any other failure is in the result.
    pub async fn call_tool(
        &self,
        run: &Run,
        name: &str,
        arguments: Value,
    ) -> Result<Observation, Error> {
        let _closing = run.feed.close_on_drop();
        let mut call = ToolCall::new(name, arguments.to_string());
        call.id = id::unique().into();
        let config = self.config.serving(run.machine.setup()).map_err(Failure::Mistake)?;
        let order = Order::for_host(call.clone(), &config.rules, &config.model.info());
        let mut jobs = JoinSet::new();
        jobs.spawn(Job::new(&config, run, order, None).run());
        let joined = Clock::start(run).unless_halted(jobs.join_next()).await;

        let Some(Some(Ok(done))) = joined else {
            run.mailbox.cancel.lower();
            let result = ToolResult::new(&call, Status::Interrupted, wording::INTERRUPTED);
            return Ok(Observation { call, result, data: None });
        };
        if let Some(error) = done.fatal {
            return Err(error);
        }
        let data = done.output.data.clone();
        let result = output::result(&call, done.status, done.output, done.order.output_bytes);
        Ok(Observation { call, result, data })
    }
}

impl Run {
    /// Adds what the host saw to the model's context, without beginning a turn. If calls are open,
    /// it lands after their results.
    pub fn observe(&mut self, observation: &Observation) {
        self.record(self.machine.observed(observation.to_message()));
    }
}
