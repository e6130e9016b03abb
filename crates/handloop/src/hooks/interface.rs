//! The one trait through which the host's code takes part in a turn.

use std::{future::poll_fn, sync::Arc, task::Poll};

use async_trait::async_trait;
use futures::future::BoxFuture;

use super::{
    answer::Answer,
    calls::{AfterTool, BeforeTool},
    outgoing::Outgoing,
    prompt::Prompt,
    step::Step,
};
use crate::{
    machine::{Halt, Permission, Place, Verdict},
    message::ToolCall,
    model::Usage,
    outcome::{Outcome, Stop},
    run::Run,
    tool::AnyTool,
};

type Pending<'a, T> = BoxFuture<'a, Result<T, Halt>>;

/// The host's part in a turn. The methods are in the order of a turn, and you write only those that you
/// need, each as an `async fn`. [`LoopBuilder`](crate::LoopBuilder) takes a closure for most of them.
///
/// Any of them stops the turn by returning a [`Halt`], and `?` makes one of any error. Hooks run in
/// the order in which they were added, and a cancel or the time budget ends one that hangs. Each can
/// be asked the same thing again, as after a crash, so go by the run and keep no count of your own.
///
/// ```
/// use handloop::{BeforeTool, Halt, Hooks, Loop, Permission, Status, async_trait};
/// use handloop::{testing::ScriptedModel, tool_fn};
///
/// struct NoRefunds;
///
/// #[async_trait]
/// impl Hooks for NoRefunds {
///     async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Result<Permission, Halt> {
///         if call.name() == "refund" {
///             return Ok(Permission::Deny("Refunds are closed today.".into()));
///         }
///         Ok(Permission::Allow)
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let model = ScriptedModel::new().call("refund", "{}").text("Please ask tomorrow.");
/// let refund = tool_fn("refund", "Refunds the order.", async |()| Ok("Refunded.".into()));
/// let run = Loop::builder(model).tool(refund).hooks(NoRefunds).build()?.prompt("Refund me.").await?;
///
/// let (_, result) = run.turn_calls().next().unwrap();
/// assert_eq!(result.status(), Status::Denied);
/// # Ok(()) }
/// ```
// Five methods are spelt as `async_trait` would expand them. `places_of` says why.
#[async_trait]
pub trait Hooks: Send + Sync + 'static {
    /// Sees each message of a user's before it is stored or sent: prompts, steering, follow-ups and
    /// imported ones. It can change the message, or refuse it with a halt. A refused message never
    /// joins the conversation, and neither does the halt's answer.
    fn check_prompt<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        prompt: &'b mut Prompt<'c>,
    ) -> Pending<'f, ()> {
        unwritten(prompt)
    }

    /// Gives tools that can change while a run goes on, such as an MCP server's. It is asked at every
    /// step, so it should give clones of a list that it keeps. A tool whose name is illegal or taken, or
    /// whose schema is unusable, is left out with a warning.
    fn tools<'a: 'f, 'b: 'f, 'f>(&'a self, run: &'b Run) -> Pending<'f, Vec<AnyTool>> {
        unwritten(run)
    }

    /// Gives calls to make before the turn's first step, so that the model starts from evidence.
    ///
    /// They are validated, approved, budgeted and recorded like the model's own, but cannot end the
    /// run. A look that is added later sees the results of earlier ones in [`Run::turn_calls`].
    fn first_look<'a: 'f, 'b: 'f, 'f>(&'a self, run: &'b Run) -> Pending<'f, Vec<ToolCall>> {
        unwritten(run)
    }

    /// Can change a step's request. Its changes last for that step alone.
    async fn prepare_step(&self, step: &mut Step<'_>) -> Result<(), Halt> {
        let _ = step;
        Ok(())
    }

    /// Sees every request as it is about to be sent, whatever its [purpose](Outgoing::purpose).
    async fn before_request(&self, request: &Outgoing<'_>) -> Result<(), Halt> {
        let _ = request;
        Ok(())
    }

    /// Hears what a request that was sent has cost, even if it failed or was cancelled. After an
    /// [error](Halt::error) its response is dropped.
    async fn after_request(&self, request: &Outgoing<'_>, usage: Usage) -> Result<(), Halt> {
        let _ = (request, usage);
        Ok(())
    }

    /// Decides whether a valid call may run. It is asked about all the calls of a step before any
    /// of them runs, and again after an [approval](crate::Decision::Approve). Among several hooks,
    /// `Deny` beats `Ask`, and `Ask` beats `Allow`.
    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Result<Permission, Halt> {
        let _ = call;
        Ok(Permission::Allow)
    }

    /// Sees, and can replace, what a tool gave back or how it failed, before that is cut to its budget
    /// and recorded. After a halt, later hooks still see the output, and it is recorded as they leave it.
    async fn after_tool(&self, call: &mut AfterTool<'_>) -> Result<(), Halt> {
        let _ = call;
        Ok(())
    }

    /// Runs when a step's calls have their results, and the turn would go on with another step.
    async fn after_step(&self, run: &Run) -> Result<(), Halt> {
        let _ = run;
        Ok(())
    }

    /// Sees each answer, typed or not, and accepts it, rewrites it, sends it back or asks for a call.
    /// The first objection counts. An answer that is halted leaves the conversation.
    fn check_answer<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        answer: &'b Answer<'c>,
    ) -> Pending<'f, Verdict> {
        unwritten(answer)
    }

    /// Runs when the turn is about to end without an answer, to clean up after it. A pause is no end.
    ///
    /// It has 30 s, even after a cancel or the time budget. What it returns is added to the outcome's
    /// [reason](Outcome::reason), and the model reads it in its next turn. The turn ends whatever it does.
    fn after_failure<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        run: &'b Run,
        outcome: &'c Outcome,
    ) -> Pending<'f, Option<String>> {
        unwritten((run, outcome))
    }

    /// Whether its `check_answer`, if it has one, may rewrite or halt an answer. If so, neither watchers
    /// nor the journal get an answer before it has seen it. Return `false` if it only tests whether an
    /// answer is right, so that text can stream.
    fn holds_back(&self) -> bool {
        true
    }
}

#[async_trait]
impl<H: Hooks + ?Sized> Hooks for Arc<H> {
    fn check_prompt<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        prompt: &'b mut Prompt<'c>,
    ) -> Pending<'f, ()> {
        H::check_prompt(self, prompt)
    }

    fn tools<'a: 'f, 'b: 'f, 'f>(&'a self, run: &'b Run) -> Pending<'f, Vec<AnyTool>> {
        H::tools(self, run)
    }

    fn first_look<'a: 'f, 'b: 'f, 'f>(&'a self, run: &'b Run) -> Pending<'f, Vec<ToolCall>> {
        H::first_look(self, run)
    }

    async fn prepare_step(&self, step: &mut Step<'_>) -> Result<(), Halt> {
        H::prepare_step(self, step).await
    }

    async fn before_request(&self, request: &Outgoing<'_>) -> Result<(), Halt> {
        H::before_request(self, request).await
    }

    async fn after_request(&self, request: &Outgoing<'_>, usage: Usage) -> Result<(), Halt> {
        H::after_request(self, request, usage).await
    }

    async fn before_tool(&self, call: &mut BeforeTool<'_>) -> Result<Permission, Halt> {
        H::before_tool(self, call).await
    }

    async fn after_tool(&self, call: &mut AfterTool<'_>) -> Result<(), Halt> {
        H::after_tool(self, call).await
    }

    async fn after_step(&self, run: &Run) -> Result<(), Halt> {
        H::after_step(self, run).await
    }

    fn check_answer<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        answer: &'b Answer<'c>,
    ) -> Pending<'f, Verdict> {
        H::check_answer(self, answer)
    }

    fn after_failure<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        run: &'b Run,
        outcome: &'c Outcome,
    ) -> Pending<'f, Option<String>> {
        H::after_failure(self, run, outcome)
    }

    fn holds_back(&self) -> bool {
        H::holds_back(self)
    }
}

/// The places at which these hooks have a say.
///
/// Five of them change a run merely by being there: an answer check stops text from streaming, for one.
/// A list that the host had to keep would be forgotten, and that would leak. So their defaults give a
/// future of no size, which no `async fn` does. Nothing is polled, so none of the host's `async` code runs.
pub(crate) fn places_of(hooks: &dyn Hooks) -> Vec<Place> {
    use Place::{AfterStep, CheckAnswer, CheckPrompt, FirstLook, PrepareStep, Request, Tools};
    let run = &Run::default();
    let sizes = [
        (CheckPrompt, size_of_val(&*hooks.check_prompt(&mut Prompt { message: "".into(), run }))),
        (Tools, size_of_val(&*hooks.tools(run))),
        (FirstLook, size_of_val(&*hooks.first_look(run))),
        (CheckAnswer, size_of_val(&*hooks.check_answer(&Answer { text: "", run }))),
        (Place::AfterFailure, size_of_val(&*hooks.after_failure(run, &Stop::Failed.into()))),
    ];
    let mut places = vec![PrepareStep, Request, Place::BeforeTool, Place::AfterTool, AfterStep];
    for (place, size) in sizes {
        if size > 0 {
            places.push(place);
        }
    }
    places
}

fn unwritten<'a, T: Default + 'a>(_view: impl Sized) -> Pending<'a, T> {
    Box::pin(poll_fn(|_| Poll::Ready(Ok(T::default()))))
}
