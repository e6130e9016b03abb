mod calls;
mod decisions;
mod link;

use std::{fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::{
    Error, ErrorKind, Event, Events, HeldCall, Message, Outcome, Record, Reply, RunHandle,
    RunState, Scratch, Stop, Usage,
    feed::Feed,
    handle::Mailbox,
    machine::Machine,
    message::history,
    output,
    record::{VERSION, too_new},
    sync::lock,
    values::Values,
};
use link::Link;

/// One conversation with an agent, over any number of user turns.
///
/// A [`Loop`](crate::Loop) moves it on. However that ends, even by its future being dropped, the
/// run stays valid. It serialises as its [records](Self::records).
pub struct Run {
    pub(crate) id: Arc<str>,
    pub(crate) records: Vec<Record>,
    link: Option<Link>,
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
            link: None,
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
        Self::fold(records)
            .map_err(|(at, why)| Error::new(ErrorKind::History, format!("record {} {why}", at + 1)))
    }

    /// Fails with the position of the record that is wrong.
    pub(crate) fn fold(records: impl IntoIterator<Item = Record>) -> Result<Self, (usize, String)> {
        let mut records = records.into_iter();
        let mut run = match records.next() {
            Some(Record::Created { version, .. }) if version > VERSION => {
                return Err((0, too_new(version.into())));
            }
            Some(Record::Created { version, id }) => Self::empty(id, version),
            _ => return Err((0, "is not the start of a run".into())),
        };
        for (record, at) in records.zip(1..) {
            run.machine.apply(&record).map_err(|why| (at, format!("is out of place: {why}")))?;
            run.records.push(record);
        }
        Ok(run)
    }

    /// A new run, with an id of its own and no journal, that has this one's first `steps` steps
    /// and is about to take the next. With more steps than there are, it has them all.
    pub fn fork(&self, steps: usize) -> Self {
        let replies =
            self.records.iter().enumerate().filter(|(_, it)| matches!(it, Record::Replied(_)));
        let end = replies.map(|(at, _)| at).nth(steps).unwrap_or(self.records.len());
        let mut fork = Self::default();
        fork.values = self.values.clone();
        self.records[1..end].iter().for_each(|record| fork.record(record.clone()));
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

    /// Takes up a turn that was cancelled or failed, so that running again goes on with it. Its
    /// interrupted calls keep their results. A turn that ended in any other way stays ended.
    pub fn reopen(&mut self) {
        if self.outcome().is_some_and(|it| matches!(it.stop, Stop::Cancelled | Stop::Failed)) {
            self.record(Record::Reopened {});
        }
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
    pub fn set_value<T: Send + Sync + 'static>(&mut self, value: T) {
        self.values.insert(value);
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
        match self.outcome() {
            Some(_) => RunState::Ended,
            None if self.held().next().is_some() => RunState::Paused,
            None => RunState::Active,
        }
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
            let paused = |held: HeldCall| {
                format!("it is paused until `{}` is decided; see `Run::held`", held.call().name())
            };
            let unfinished = self.held().next().map_or("it has not ended".into(), paused);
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

    /// The message that began the latest turn.
    pub fn prompt(&self) -> Option<&Message> {
        self.machine.request()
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
            Record::Queued { message, .. } if !self.machine.has_had(letter) => {
                Some(message.clone())
            }
            _ => None,
        });
        taken_in.chain(posted).collect()
    }

    /// What each call of the open step may return.
    pub(crate) fn output_share(&self) -> output::Share {
        self.machine.step.as_ref().map(|step| step.output_share).unwrap_or_default()
    }

    pub(crate) fn collect_mail(&mut self) {
        let letters = std::mem::take(&mut *lock(&self.mailbox.letters));
        for letter in letters {
            if !self.machine.has_had(&letter) {
                self.record(letter);
            }
        }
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
            Record::Compacted(compacted) => Event::Compacted {
                before_tokens: compacted.before_tokens,
                after_tokens: compacted.after_tokens,
            },
            Record::Noticed(notice) => Event::Noticed(notice.clone()),
            Record::Delivered { index } => {
                Event::Delivered(self.machine.queue.get(*index)?.0.clone())
            }
            Record::Held { call: id, hold, .. } => Event::CallHeld(HeldCall::new(call(id)?, *hold)),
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
