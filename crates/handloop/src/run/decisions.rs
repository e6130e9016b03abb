//! The host's say over calls that wait for it.

use super::Run;
use crate::{
    error::Error, error_kind::ErrorKind, machine::Decision, record::HeldCall, tool::ToolOutput,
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

    /// Lets a held call run, with the name and arguments that are on record for it.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn approve(&mut self, call_id: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Approve)
    }

    /// Refuses a held call, for a reason that the model reads.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn deny(&mut self, call_id: &str, reason: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Deny(reason))
    }

    /// Gives a held call its output without running the tool: a person's reply, or the result of
    /// work done elsewhere. The output budget applies.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn supply(&mut self, call_id: &str, output: impl Into<ToolOutput>) -> Result<(), Error> {
        self.decide(call_id, Decision::Supply(output.into()))
    }

    fn decide(&mut self, id: &str, decision: Decision<'_>) -> Result<(), Error> {
        let Some(record) = self.machine.decide(id, decision) else {
            let message = format!("no call with the id {id:?} is held");
            return Err(Error::new(ErrorKind::Decision, message));
        };
        self.record(record);
        Ok(())
    }
}
