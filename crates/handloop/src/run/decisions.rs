//! The host's say over calls that wait for it.

use serde_json::Value;

use super::Run;
use crate::{
    error::Error,
    error_kind::ErrorKind,
    machine::Decision,
    message::Status,
    record::{HeldCall, Hold},
    support::json,
    tool::ToolOutput,
};

impl Run {
    /// The calls that wait for the host, those of sub-agents included. [Approve](Self::approve),
    /// [deny](Self::deny) or [supply](Self::supply) each, then run again.
    ///
    /// ```
    /// use handloop::{Loop, testing::ScriptedModel, tool_fn};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
    /// let model = ScriptedModel::new().call("launch", "{}").text("It is on its way.");
    /// let launch = tool_fn("launch", "Launches the rocket.", async |()| Ok("Lift-off.".into()));
    /// let agent = Loop::builder(model).tool(launch).ask_before_changes().build()?;
    ///
    /// let mut run = agent.prompt("Launch it.").await?;
    /// for held in run.held() {
    ///     assert_eq!(held.call().name(), "launch");
    ///     run.approve(held.id())?;
    /// }
    /// assert_eq!(agent.run(&mut run).await?.answer(), Some("It is on its way."));
    /// # Ok(()) }
    /// ```
    pub fn held(&self) -> impl Iterator<Item = HeldCall> + use<> {
        self.machine.held().into_iter()
    }

    /// Lets a held call run, with the name and arguments that are on record for it. The hooks are
    /// first asked again, about it and the calls that waited with it, and can still deny them. A
    /// call is held again if they now ask for another [reason](HeldCall::reason).
    ///
    /// # Errors
    /// If no call with that id is held, or it has a form to [fill](Self::fill).
    pub fn approve(&mut self, call_id: &str) -> Result<(), Error> {
        // Its tool would begin again, and ask again, for ever.
        if self.held().any(|held| held.id() == call_id && held.form().is_some()) {
            let message =
                format!("the call {call_id:?} has a form, which needs answers; use `fill`");
            return Err(Error::new(ErrorKind::Decision, message));
        }
        self.decide(call_id, Decision::Approve(None))
    }

    /// Approves a call with other arguments than the model's. Its result tells the model so.
    ///
    /// The loop validates them before the hooks see them. If they do not fit the tool's schema, the
    /// call is held again, with the problem as its [reason](HeldCall::reason).
    ///
    /// # Errors
    /// If no call with that id waits for [approval](Hold::Approval), or the arguments are not an object.
    pub fn approve_with(&mut self, call_id: &str, arguments: Value) -> Result<(), Error> {
        if !arguments.is_object() || json::depth(&arguments) > json::MAX_DEPTH {
            let message =
                format!("arguments must be a JSON object of at most {} levels", json::MAX_DEPTH);
            return Err(Error::new(ErrorKind::Decision, message));
        }
        // It would run again under the same idempotency key.
        if self.held().any(|held| held.id() == call_id && held.hold() != Hold::Approval) {
            let message =
                format!("the call {call_id:?} has started, so its arguments cannot change");
            return Err(Error::new(ErrorKind::Decision, message));
        }
        self.decide(call_id, Decision::Approve(Some(arguments.to_string().into())))
    }

    /// Refuses a held call, for a reason that the model reads.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn deny(&mut self, call_id: &str, reason: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Deny(reason))
    }

    /// Gives a held call its output without running the tool: a person's reply, or the result of
    /// work done elsewhere. The output budget applies, and the `after_tool` hooks see the result
    /// when the run goes on, before any model does.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn supply(&mut self, call_id: &str, output: impl Into<ToolOutput>) -> Result<(), Error> {
        self.decide(call_id, Decision::Supply(Status::Ok, output.into()))
    }

    /// Like [`supply`](Self::supply), for work done elsewhere that failed. The model reads the message.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn fail(&mut self, call_id: &str, message: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Supply(Status::Failed, message.into()))
    }

    /// Answers a held call's [form](HeldCall::form), and so lets its tool go on. `null` says that the
    /// person declines to answer.
    ///
    /// # Errors
    /// If no call with that id has a form, or the answers do not fit its schema. It is then still held.
    pub fn fill(&mut self, call_id: &str, answers: Value) -> Result<(), Error> {
        let held = self.held().find(|held| held.id() == call_id);
        let Some(form) = held.as_ref().and_then(HeldCall::form) else {
            let message = format!("no call with the id {call_id:?} has a form to fill");
            return Err(Error::new(ErrorKind::Decision, message));
        };
        if let Err(problem) = form.check(&answers) {
            let message = format!("the answers do not fit the form: {problem}");
            return Err(Error::new(ErrorKind::Decision, message));
        }
        self.decide(call_id, Decision::Fill(answers))
    }

    fn decide(&mut self, id: &str, decision: Decision<'_>) -> Result<(), Error> {
        let Some(records) = self.machine.decide(id, decision) else {
            let message = format!("no call with the id {id:?} is held");
            return Err(Error::new(ErrorKind::Decision, message));
        };
        for record in records {
            self.record(record);
        }
        Ok(())
    }
}
