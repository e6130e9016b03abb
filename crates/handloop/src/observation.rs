//! Calls that the host makes, outside any step.

use serde_json::Value;

use super::{Clock, Loop, delegate::Parent, job::Done};
use crate::{Budget, Error, Message, Record, Run, Status, ToolCall, ToolResult, output, wording};

/// What came of a call that the host made with [`Loop::call_tool`]. The model knows nothing of it
/// unless you give it to [`Run::observe`].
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
        let media = self.result.media().iter().cloned().map(Into::into);
        Message::new(crate::Role::User, std::iter::once(crate::Part::text(text)).chain(media))
    }
}

impl Loop {
    /// Runs a tool for the host, and records nothing.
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
        let mut call = ToolCall::new(name, arguments.to_string());
        call.id = crate::id::unique().into();
        let share = self
            .config
            .rules
            .output
            .share(crate::Model::info(&self.config.model).context_window(), 1);
        let clock = Clock::start(run, &Budget::new());
        let mut task = tokio::task::JoinSet::new();
        let parent =
            Parent { config: self.config.clone(), allowance: Budget::new(), journal: None.into() };
        task.spawn(self.job(run, call.clone(), parent, share, &clock).run());
        let joined = clock.unless_halted(task.join_next()).await.flatten();
        run.feed.close();

        let Some(Ok(mut done)) = joined else {
            run.mailbox.cancel.lower();
            let result = ToolResult::new(&call, Status::Interrupted, wording::INTERRUPTED);
            return Ok(Observation { call, result, data: None });
        };
        done.take_fatal()?;
        let Done { status, output, budget, .. } = done;
        let data = output.data.clone();
        Ok(Observation { result: output::result(&call, status, output, budget), call, data })
    }
}

impl Run {
    /// Adds what the host saw to the model's context, without beginning a turn. If calls are open,
    /// it lands after their results.
    pub fn observe(&mut self, observation: &Observation) {
        let message = observation.to_message();
        self.record(match self.machine.step {
            Some(_) => Record::Queued { message, follow_up: false, key: None },
            None => Record::Observed { message },
        });
    }
}
