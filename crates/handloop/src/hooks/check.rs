//! Checking an answer before it counts.

use async_trait::async_trait;

use crate::{
    machine::Verdict,
    run::Run,
    tool::{Effect, Toolbox},
};

/// Sees each answer, typed or not, and accepts it, rewrites it or sends it back. Add one with
/// [`LoopBuilder::check`](crate::LoopBuilder::check). A closure is one too.
///
/// ```
/// use handloop::{Answer, Loop, Verdict, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let model = ScriptedModel::new().text("It is twelve.").text("It is twelve euros.");
/// let has_currency = |answer: &Answer| {
///     if answer.text().contains("euros") {
///         return Verdict::Accept;
///     }
///     Verdict::Reject("Name the currency.".into())
/// };
/// let run = Loop::builder(model).check(has_currency).build()?.prompt("The price?").await?;
/// assert_eq!(run.answer(), Some("It is twelve euros."));
/// # Ok(()) }
/// ```
#[async_trait]
pub trait Check: Send + Sync + 'static {
    /// Judges an answer. After a crash or a [`Verdict::Call`] it is asked about the same answer
    /// again, so go by the run and keep no count of your own.
    async fn check(&self, answer: &Answer<'_>) -> Verdict;

    /// Whether it may rewrite or halt an answer. If so, watchers get none of the model's words until the
    /// checks have passed. Return `false` from a check that only tests whether an answer is right, so
    /// that text can stream.
    fn holds_back(&self) -> bool {
        true
    }
}

#[async_trait]
impl<F: Fn(&Answer<'_>) -> Verdict + Send + Sync + 'static> Check for F {
    async fn check(&self, answer: &Answer<'_>) -> Verdict {
        self(answer)
    }
}

/// An answer that is about to end its turn. See [`Check`].
#[derive(Debug)]
pub struct Answer<'a> {
    pub(crate) text: &'a str,
    pub(crate) run: &'a Run,
    pub(crate) tools: &'a Toolbox,
}

impl Answer<'_> {
    /// The answer. A typed one is its JSON.
    pub fn text(&self) -> &str {
        self.text
    }

    /// The run so far.
    pub fn run(&self) -> &Run {
        self.run
    }

    /// The effect of the tool with this name, if the loop has one.
    pub fn effect_of(&self, tool: &str) -> Option<Effect> {
        Some(self.tools.get(tool)?.options().effect())
    }

    /// The value of this type that the host gave to [`Run::set_value`].
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.run.values.get()
    }
}
