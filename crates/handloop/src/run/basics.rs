//! Making a run, adding to it and reading it.

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;

use super::{Run, handle::RunHandle};
use crate::{
    error::Error,
    error_kind::ErrorKind,
    events::Events,
    machine::{Unvetted, history},
    message::{Citation, Message},
    model::Usage,
    outcome::{Outcome, RunState},
    record::{Record, Reply},
    support::sync::lock,
};

impl Run {
    /// A run that begins with a user's message.
    pub fn new(prompt: impl Into<Message>) -> Self {
        let mut run = Self::default();
        run.push(prompt);
        run
    }

    /// A run that continues a conversation from elsewhere. Calls get new ids. A call without a
    /// result never runs: the model is told that its outcome is unknown.
    ///
    /// # Errors
    /// If there are no messages, one is empty or has the wrong role, or a result has no call.
    pub fn from_messages(messages: impl IntoIterator<Item = Message>) -> Result<Self, Error> {
        let invalid = |problem| Error::new(ErrorKind::History, problem);
        let messages = history::import(messages.into_iter().collect()).map_err(invalid)?;
        if messages.is_empty() {
            return Err(invalid("a run needs at least one message".into()));
        }
        let mut run = Self::default();
        run.record(Record::Imported { messages });
        Ok(run)
    }

    /// The run that these records describe.
    ///
    /// # Errors
    /// If they are from a newer release, or one cannot follow those before it.
    pub fn from_records(records: impl IntoIterator<Item = Record>) -> Result<Self, Error> {
        Ok(Self::fold(records)?)
    }

    /// A new run, with an id of its own and no journal, that has this one's first `steps` steps
    /// and is about to take the next. With more steps than there are, it has them all.
    pub fn fork(&self, steps: usize) -> Self {
        let mut fork = Self::default();
        fork.values = self.values.clone();
        fork.unvetted = self.unvetted;
        let mut steps_left = steps;
        for record in &self.without_withheld_answer()[1..] {
            if steps_left == 0 && matches!(record, Record::Replied(_) | Record::Chose { .. }) {
                break;
            }
            if let Record::Replied(_) = record {
                steps_left -= 1;
            }
            let added = fork.add_stored(record.clone());
            debug_assert!(added.is_ok());
        }
        fork.cleared = self.cleared.min(fork.records.len());
        fork
    }

    /// A copy of the run of the sub-agent that served a call, if one did.
    pub fn sub_run(&self, call_id: &str) -> Option<Self> {
        let own = self.records.iter().filter_map(|record| match record {
            Record::Nested { call, record } if &**call == call_id => Some(Record::clone(record)),
            _ => None,
        });
        Self::fold(own).ok()
    }

    /// Takes up a turn that was cancelled, failed, or ran out of tokens or money before its answer, so that
    /// running again goes on with it. Its interrupted calls keep their results. Any other turn stays ended.
    pub fn reopen(&mut self) {
        if self.machine.can_reopen() {
            self.record(Record::Reopened {});
        }
    }

    /// Begins another user turn. Calls that are still open are closed without running, and queued
    /// messages land first. The message is sent as the user's, whatever its role.
    pub fn push(&mut self, prompt: impl Into<Message>) {
        self.begin_turn(prompt.into(), None);
    }

    /// Like [`push`](Self::push), with a name of yours for the turn, such as a client's id for its
    /// message. It is stored, and no model sees it. [`Turn::label`](crate::Turn::label) finds the turn again.
    pub fn push_labelled(&mut self, prompt: impl Into<Message>, label: &str) {
        self.begin_turn(prompt.into(), Some(label.into()));
    }

    fn begin_turn(&mut self, prompt: Message, label: Option<Arc<str>>) {
        self.mailbox.cancel.lower();
        self.collect_mail();
        while let Some(record) = self.machine.before_prompt() {
            self.record(record);
        }
        self.record(Record::Prompted { message: history::as_user(prompt), label });
    }

    /// Gives tools and hooks a value, such as the signed-in user, that they find by its type. It
    /// is not stored with the run, and no model sees it.
    pub fn set_value<T: Send + Sync + 'static>(&mut self, value: T) {
        self.values.insert(value);
    }

    /// Gives it the [values](Self::set_value) that another run has, in place of its own.
    pub fn copy_values(&mut self, other: &Self) {
        self.values = other.values.clone();
    }

    /// Its value of this type, or else [that of the loop](crate::LoopBuilder::value) that serves it.
    pub fn value<T: 'static>(&self) -> Option<&T> {
        self.values.get()
    }

    /// A handle with which another task can cancel or steer the run.
    pub fn handle(&self) -> RunHandle {
        RunHandle { mailbox: self.mailbox.clone(), key: None }
    }

    /// The run's events from now until the loop next stops. Each caller gets all of them.
    pub fn events(&self) -> Events {
        self.feed.subscribe()
    }

    /// An id that no other run has.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it goes on, waits for the host or has ended.
    pub fn state(&self) -> RunState {
        self.machine.state()
    }

    /// How the latest turn ended, if it has. A pause is not an end: see [`held`](Self::held).
    pub fn outcome(&self) -> Option<&Outcome> {
        self.machine.outcome()
    }

    /// The latest turn's answer, if it has one.
    pub fn answer(&self) -> Option<&str> {
        self.outcome()?.answer()
    }

    /// The sources that the provider gave for that answer, with their spans in it. An answer that a check
    /// rewrote has none.
    pub fn citations(&self) -> Vec<Citation> {
        self.machine.citations_of(self.answer())
    }

    /// The answer of a loop that has an [answer type](crate::LoopBuilder::answer_type), or of a
    /// [turn](Self::push_for) that has.
    ///
    /// # Errors
    /// If there is no answer, saying why, or if it is not a `T`.
    pub fn answer_as<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let Some(answer) = self.answer() else {
            let why = self.why_unanswered();
            return Err(Error::new(ErrorKind::Answer, format!("the run has no answer: {why}")));
        };
        serde_json::from_str(answer).map_err(|cause| {
            let name = std::any::type_name::<T>();
            let message =
                format!("the answer is not a `{name}`; is that the loop's `answer_type`?");
            Error::new(ErrorKind::Answer, message).caused_by(cause)
        })
    }

    fn why_unanswered(&self) -> String {
        if let Some(outcome) = self.outcome() {
            return outcome.reason().map_or_else(|| outcome.stop.to_string(), String::from);
        }
        match self.held().next() {
            Some(held) => {
                format!("it is paused until `{}` is decided; see `Run::held`", held.call().name())
            }
            None => "it has not ended".into(),
        }
    }

    /// The conversation, which can always be sent to a model. A reply with calls appears only
    /// once all of them have results, and an answer that is [held back](crate::Hooks::holds_back) only
    /// once the checks have seen it.
    pub fn messages(&self) -> &[Message] {
        let messages = self.machine.messages();
        &messages[..self.withheld_answer().unwrap_or(messages.len())]
    }

    /// The message that began the latest turn.
    pub fn prompt(&self) -> Option<&Message> {
        self.machine.transcript.prompt()
    }

    /// All that has happened, in order, rewound turns included. The latest can be drafts, which no
    /// journal has: a message that the prompt checks may yet change, and what came after it. An answer
    /// that is [held back](crate::Hooks::holds_back) is here only once the checks have seen it.
    pub fn records(&self) -> &[Record] {
        let unvetted =
            Unvetted { answers: self.withheld_answer().is_some(), ..Unvetted::default() };
        &self.records
            [..self.machine.first_draft(self.cleared, unvetted).unwrap_or(self.records.len())]
    }

    /// The reply of each step, with its usage and context size.
    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.records().iter().filter_map(|record| match record {
            Record::Replied(reply) => Some(&**reply),
            _ => None,
        })
    }

    /// What all steps cost together.
    pub fn usage(&self) -> Usage {
        self.machine.usage()
    }

    /// About how many tokens the conversation now takes.
    pub fn context_tokens(&self) -> u64 {
        self.machine.context_tokens()
    }

    /// How long the loop has worked on the run.
    pub fn elapsed(&self) -> Duration {
        Duration::from_micros(self.machine.elapsed_us())
    }

    /// The messages from [handles](Self::handle) that have not landed yet.
    pub fn queued(&self) -> Vec<Message> {
        let mut queued: Vec<Message> = self.machine.queued().cloned().collect();
        for letter in lock(&self.mailbox.letters).iter() {
            if let Record::Queued { message, .. } = letter
                && !self.machine.has_had(letter)
            {
                queued.push(message.clone());
            }
        }
        queued
    }
}
