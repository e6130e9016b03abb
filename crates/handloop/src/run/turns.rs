//! The turns of a conversation, and changing its course: its answer's type, its tools, its agent and its past.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Run;
use crate::{
    error::Error,
    error_kind::ErrorKind,
    message::{Message, ToolCall, ToolResult},
    parse::AnswerType,
    record::Record,
    tool::Change,
    transcript::Turn,
};

impl Run {
    /// Like [`push`](Self::push), but this one turn's answer must be a `T`, as if that were the loop's
    /// [answer type](crate::LoopBuilder::answer_type).
    ///
    /// The run stores `T`'s schema. So if it is loaded in the middle of the turn, an answer is held
    /// to that alone, and `T`'s own objection shows only in [`answer_as`](Self::answer_as).
    pub fn push_for<T: DeserializeOwned + JsonSchema>(&mut self, prompt: impl Into<Message>) {
        self.push(prompt);
        let answer = AnswerType::of::<T>();
        let wrapper = answer.wrapper().map(String::from);
        self.record(Record::Typed { schema: answer.schema.clone(), wrapper });
        self.machine.know_answer_type(answer);
    }

    /// Changes the run's tools or agent, from the next step on. Calls that are open are not affected.
    pub fn change(&mut self, change: Change) {
        self.record(Record::Changed(change));
    }

    /// The name of the agent that the conversation was [handed to](Change::HandTo), while it has it.
    pub fn agent(&self) -> Option<&str> {
        self.machine.setup().agent.as_deref()
    }

    /// The conversation as it now stands, turn by turn.
    pub fn turns(&self) -> &[Turn] {
        self.machine.transcript.turns()
    }

    /// The message that began each of the [turns](Self::turns).
    pub fn prompts(&self) -> Vec<Message> {
        self.turns().iter().map(|turn| turn.prompt().clone()).collect()
    }

    /// The [calls](Turn::calls) of the latest turn, each with its result.
    pub fn turn_calls(&self) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
        self.machine.transcript.calls().iter().map(|finished| (finished.call(), finished.result()))
    }

    /// Goes back to just before one of the [prompts](Self::prompts), counted from 0, and returns it.
    /// Push it to try again, or another in its place. To keep both courses, [fork](Self::fork) first.
    ///
    /// The messages, tools and agent are then as they were, and open calls are closed without running.
    /// Nothing that a tool did is undone, what was spent stays spent, and the records keep it all.
    /// [Queued](Self::queued) messages stay queued. A prompt is as its checks left it, so one that they
    /// refused is only a placeholder.
    ///
    /// ```
    /// use handloop::{Loop, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
    /// let agent = Loop::builder(ScriptedModel::new().text("Rex.").text("Biscuit.")).build()?;
    /// let mut run = agent.prompt("Name my dog.").await?;
    ///
    /// let prompt = run.rewind(0)?;
    /// run.push(prompt);
    /// assert_eq!(agent.run(&mut run).await?.answer(), Some("Biscuit."));
    /// assert_eq!(run.messages().len(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If there is no such turn.
    pub fn rewind(&mut self, turn: usize) -> Result<Message, Error> {
        let Some(prompt) = self.turns().get(turn).map(|turn| turn.prompt().clone()) else {
            let count = self.turns().len();
            let message =
                format!("there is no turn {turn}: they count from 0, and the run has {count}");
            return Err(Error::new(ErrorKind::History, message));
        };
        while let Some(record) = self.machine.abandon_call() {
            self.record(record);
        }
        self.record(Record::Rewound { turn });
        Ok(prompt)
    }

    /// Drops the turn that has followed the latest [rewind](Self::rewind), and brings back what that took
    /// out. Use it when trying again has failed. It says whether it could: exactly one turn must have
    /// followed, and a model must have seen all the messages that were taken out.
    pub fn undo_rewind(&mut self) -> bool {
        if !self.machine.can_restore() {
            return false;
        }
        while let Some(record) = self.machine.abandon_call() {
            self.record(record);
        }
        self.record(Record::Restored {});
        true
    }
}
