use serde::{Deserialize, Serialize};

/// A lasting change to what serves a run. The host makes one with [`Run::change`](crate::Run::change),
/// and a tool with [`ToolOutput::with_change`](crate::ToolOutput::with_change).
///
/// It holds from the next step on. It is recorded, so it still holds after a resume.
///
/// ```
/// use handloop::{Change, Loop, ToolOutput, testing::ScriptedModel, tool_fn};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let balance = tool_fn("balance", "Returns the balance.", async |()| Ok("12 euros".into()));
/// let sign_in = tool_fn("sign_in", "Signs the customer in.", async |()| {
///     Ok(ToolOutput::text("Signed in.").with_change(Change::Offer("balance".into())))
/// });
/// let model = ScriptedModel::new().call("sign_in", "{}").text("Welcome.");
/// let agent = Loop::builder(model.clone()).tool(sign_in).tool(balance.hidden()).build()?;
///
/// agent.prompt("It is me.").await?;
/// let offered: Vec<_> = model.requests().iter().map(|request| request.tools.len()).collect();
/// assert_eq!(offered, [1, 2]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Offer the [hidden](crate::AnyTool::hidden), [deferred](crate::AnyTool::deferred) or
    /// withdrawn tool with this name. A loop that has no such tool takes no notice.
    Offer(String),
    /// Stop offering the tool with this name. No search finds it either.
    Withdraw(String),
    /// Hand the conversation to the [agent](crate::LoopBuilder::handoff) with this name. A loop that
    /// has no such agent returns an error.
    HandTo(String),
    /// Hand the conversation back to the loop that you run.
    HandBack,
}
