use std::{fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::{
    Error, ErrorKind, Event, Events, Hold, Message, Outcome, Record, Reply, RunHandle, Scratch,
    Status, Stop, ToolCall, ToolOutput, ToolResult, Usage, event::Feed, handle::Mailbox,
    machine::Machine, message::history, output, record::VERSION, sync::lock, tool::Values, wording,
};

/// One conversation with an agent, over any number of user turns.
///
/// A [`Loop`](crate::Loop) moves it on. However that ends, even by its future being dropped, the
/// run stays valid. It serialises as its [records](Self::records).
pub struct Run {
    pub(crate) id: Arc<str>,
    records: Vec<Record>,
    pub(crate) machine: Machine,
    pub(crate) mailbox: Arc<Mailbox>,
    pub(crate) feed: Feed,
    pub(crate) scratch: Scratch,
    pub(crate) values: Values,
}

impl Run {
    /// A run that begins with a user's message.
    pub fn new(prompt: impl Into<Message>) -> Self {
        let mut run = Self::default();
        run.push(prompt);
        run
    }

    fn empty(id: Arc<str>, version: u32) -> Self {
        Self {
            records: vec![Record::Created { version, id: id.clone() }],
            id,
            machine: Machine::default(),
            mailbox: Arc::default(),
            feed: Feed::default(),
            scratch: Scratch::default(),
            values: Values::default(),
        }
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
        let invalid = |problem: String| Error::new(ErrorKind::History, problem);
        let mut records = records.into_iter();
        let Some(Record::Created { version, id }) = records.next() else {
            return Err(invalid("record 1 is not the start of a run".into()));
        };
        if version > VERSION {
            return Err(invalid(format!(
                "record 1 has format version {version}, and this release reads up to {VERSION}"
            )));
        }
        let mut run = Self::empty(id, version);
        for (record, number) in records.zip(2..) {
            let applied = run.machine.apply(&record);
            applied.map_err(|why| invalid(format!("record {number} is out of place: {why}")))?;
            run.records.push(record);
        }
        Ok(run)
    }

    /// Begins another user turn. Calls that are still open are closed without running, and queued
    /// messages land first. The message is sent as the user's, whatever its role.
    pub fn push(&mut self, prompt: impl Into<Message>) {
        self.mailbox.cancel.lower();
        self.collect_mail();
        while let Some(step) = &self.machine.step {
            self.record(step.abandon_one(self.machine.spent.time_us));
        }
        while !self.machine.queue.is_empty() {
            self.record(Record::Delivered { index: 0 });
        }
        self.record(Record::Prompted { message: history::as_user(prompt.into()) });
    }

    /// Gives tools and hooks a value, such as the signed-in user, that they find by its type. It
    /// is not stored with the run, and no model sees it.
    pub fn provide<T: Send + Sync + 'static>(&mut self, value: T) {
        self.values.insert(value);
    }

    /// A handle with which another task can cancel or steer the run.
    pub fn handle(&self) -> RunHandle {
        RunHandle(self.mailbox.clone())
    }

    /// The run's events from now until the loop next stops. Each caller gets all of them.
    pub fn events(&self) -> Events {
        self.feed.subscribe()
    }

    /// An id that no other run has.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How the latest turn ended, if it has. A pause is not an end: see [`held`](Self::held).
    pub fn outcome(&self) -> Option<&Outcome> {
        self.machine.outcome.as_ref()
    }

    /// The latest turn's answer, if it has one.
    pub fn answer(&self) -> Option<&str> {
        self.outcome()?.answer()
    }

    /// The answer of a loop that has an [answer type](crate::LoopBuilder::answer_type).
    ///
    /// # Errors
    /// If there is no answer, saying why, or if it is not a `T`.
    pub fn answer_as<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let Some(answer) = self.answer() else {
            let unfinished =
                self.held().next().map_or("it has not ended".into(), |_| Stop::Paused.to_string());
            let why = self.outcome().map_or(unfinished, |outcome| outcome.stop.to_string());
            return Err(Error::new(ErrorKind::Answer, format!("the run has no answer: {why}")));
        };
        serde_json::from_str(answer).map_err(|cause| {
            let name = std::any::type_name::<T>();
            let message =
                format!("the answer is not a `{name}`; is that the loop's `answer_type`?");
            Error::new(ErrorKind::Answer, message).caused_by(cause)
        })
    }

    /// The conversation, which can always be sent to a model. A reply with calls appears only
    /// once all of them have results.
    pub fn messages(&self) -> &[Message] {
        &self.machine.history
    }

    /// All that has happened, in order.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The reply of each step, with its usage and context size.
    pub fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.records.iter().filter_map(|record| match record {
            Record::Replied(reply) => Some(&**reply),
            _ => None,
        })
    }

    /// What all steps cost together.
    pub fn usage(&self) -> Usage {
        self.machine.usage
    }

    /// About how many tokens the conversation now takes.
    pub fn context_tokens(&self) -> u64 {
        self.machine.context_tokens()
    }

    /// How long the loop has worked on the run.
    pub fn elapsed(&self) -> Duration {
        Duration::from_micros(self.machine.spent.time_us)
    }

    /// The messages from [handles](Self::handle) that have not landed yet.
    pub fn queued(&self) -> Vec<Message> {
        let taken_in = self.machine.queue.iter().map(|(message, _)| message.clone());
        let letters = lock(&self.mailbox.letters);
        let posted = letters.iter().filter_map(|letter| match letter {
            Record::Queued { message, .. } => Some(message.clone()),
            _ => None,
        });
        taken_in.chain(posted).collect()
    }

    /// The calls that wait for the host. [Approve](Self::approve), [deny](Self::deny) or
    /// [supply](Self::supply) each, then run again.
    pub fn held(&self) -> impl Iterator<Item = (&ToolCall, Hold)> {
        self.machine.step.iter().flat_map(|step| step.held())
    }

    /// Lets a held call run, with the name and arguments that are on record for it.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn approve(&mut self, call_id: &str) -> Result<(), Error> {
        let (call, _) = self.held_call(call_id)?;
        self.record(Record::Allowed { call: call.id });
        Ok(())
    }

    /// Refuses a held call, for a reason that the model reads.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn deny(&mut self, call_id: &str, reason: &str) -> Result<(), Error> {
        let result = match self.held_call(call_id)? {
            (call, Hold::Interrupted) => {
                ToolResult::new(&call, Status::Interrupted, wording::not_repeated(reason))
            }
            (call, _) => ToolResult::new(&call, Status::Denied, wording::denied(reason)),
        };
        self.record(Record::settled(result, self.machine.spent.time_us));
        Ok(())
    }

    /// Gives a held call its output without running the tool: a person's reply, or the result of
    /// work done elsewhere. The output budget applies.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn supply(&mut self, call_id: &str, output: impl Into<ToolOutput>) -> Result<(), Error> {
        let (call, _) = self.held_call(call_id)?;
        let (budget, at_us) = (self.output_share().bytes(None), self.machine.spent.time_us);
        self.record(output::finished(&call, Status::Ok, output.into(), budget, at_us));
        Ok(())
    }

    fn held_call(&self, id: &str) -> Result<(ToolCall, Hold), Error> {
        let found = self.held().find(|(call, _)| call.id() == id);
        found.map(|(call, hold)| (call.clone(), hold)).ok_or_else(|| {
            Error::new(ErrorKind::Decision, format!("no call with the id {id:?} is held"))
        })
    }

    /// What each call of the open step may return.
    pub(crate) fn output_share(&self) -> output::Share {
        self.machine.step.as_ref().map(|step| step.reply.output_share).unwrap_or_default()
    }

    pub(crate) fn collect_mail(&mut self) {
        let letters = std::mem::take(&mut *lock(&self.mailbox.letters));
        letters.into_iter().for_each(|letter| self.record(letter));
    }

    /// The only way in which a run changes.
    pub(crate) fn record(&mut self, record: Record) {
        if let Some(event) = self.feed.is_watched().then(|| self.event_for(&record)).flatten() {
            self.feed.send(|| event.clone());
        }
        let applied = self.machine.apply(&record);
        debug_assert_eq!(applied, Ok(()), "{record:?}");
        self.records.push(record);
    }

    fn event_for(&self, record: &Record) -> Option<Event> {
        let call = |id: &str| self.machine.step.as_ref()?.call(id).cloned();
        Some(match record {
            Record::Replied(reply) => Event::Replied(reply.clone()),
            Record::Noticed(notice) => Event::Noticed(notice.clone()),
            Record::Delivered { index } => {
                Event::Delivered(self.machine.queue.get(*index)?.0.clone())
            }
            Record::Held { call: id, hold } => Event::CallHeld { call: call(id)?, hold: *hold },
            Record::Started { call: id, .. } => Event::CallStarted(call(id)?),
            Record::Finished { result, data, .. } => Event::CallFinished {
                call: call(result.call_id())?,
                result: result.clone(),
                data: data.clone(),
            },
            _ => return None,
        })
    }
}

/// A run without messages. [Push](Run::push) a prompt before running it.
impl Default for Run {
    fn default() -> Self {
        Self::empty(crate::id::unique().into(), VERSION)
    }
}

impl Drop for Run {
    /// A tool that ignores its cancellation can keep the feed alive, and must not keep it open.
    fn drop(&mut self) {
        self.feed.close();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("id", &self.id)
            .field("messages", &self.messages())
            .field("outcome", &self.outcome())
            .finish_non_exhaustive()
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let letters = lock(&self.mailbox.letters).clone();
        serializer.collect_seq(self.records.iter().chain(&letters))
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_records(Vec::<Record>::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
