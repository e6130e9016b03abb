//! The host's say over calls that wait for it.

use serde_json::Value;

use super::Run;
use crate::{
    error::Error, error_kind::ErrorKind, machine::Decision, record::HeldCall, tool::ToolOutput,
};

impl Run {
    /// The calls that wait for the host, those of sub-agents included. [Decide](Self::decide) each, and
    /// then run again.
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

    /// Decides a held call. The methods below are shorthands for this.
    ///
    /// # Errors
    /// If no call with that id is held, or the decision does not suit it. It is then still held.
    pub fn decide(&mut self, call_id: &str, decision: Decision) -> Result<(), Error> {
        let refuse = |why| Error::new(ErrorKind::Decision, format!("the call {call_id:?} {why}"));
        for record in self.machine.decide(call_id, decision).map_err(refuse)? {
            self.record(record);
        }
        Ok(())
    }

    /// Lets a held call run: [`Decision::Approve`].
    pub fn approve(&mut self, call_id: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Approve)
    }

    /// Lets it run with other arguments: [`Decision::ApproveWith`].
    pub fn approve_with(&mut self, call_id: &str, arguments: Value) -> Result<(), Error> {
        self.decide(call_id, Decision::ApproveWith(arguments))
    }

    /// Refuses it: [`Decision::Deny`].
    pub fn deny(&mut self, call_id: &str, reason: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Deny(reason.into()))
    }

    /// Gives it its output: [`Decision::Supply`].
    pub fn supply(&mut self, call_id: &str, output: impl Into<ToolOutput>) -> Result<(), Error> {
        self.decide(call_id, Decision::Supply(output.into()))
    }

    /// Gives it a failure: [`Decision::Fail`].
    pub fn fail(&mut self, call_id: &str, message: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Fail(message.into()))
    }

    /// Answers its form: [`Decision::Fill`].
    pub fn fill(&mut self, call_id: &str, answers: Value) -> Result<(), Error> {
        self.decide(call_id, Decision::Fill(answers))
    }
}
