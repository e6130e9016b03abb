//! A run: its records, the machine that they fold into, and what ties it to the outside.

mod basics;
mod decisions;
mod drafts;
mod handle;
mod link;
mod storing;
mod turns;

use std::{fmt, mem, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    events::{Feed, events_of},
    machine::{Machine, Unvetted},
    model::{Meters, Scratch, Usage},
    record::{Record, VERSION, too_new},
    support::{id, sync::lock, values::Values},
};
pub(crate) use handle::Mailbox;
pub use handle::RunHandle;
use link::Link;

/// One conversation with an agent, over any number of user turns.
///
/// A [`Loop`](crate::Loop) moves it on. However that ends, even by its future being dropped, the
/// run stays valid. It serialises as its [records](Self::records).
///
/// ```
/// use handloop::{Loop, Run, serde_json, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let stored = serde_json::to_string(&Run::new("Are you there?"))?;
///
/// let mut run: Run = serde_json::from_str(&stored)?;
/// Loop::builder(ScriptedModel::new().text("Yes.")).build()?.run(&mut run).await?;
/// assert_eq!(run.answer(), Some("Yes."));
/// # Ok(()) }
/// ```
pub struct Run {
    pub(crate) id: Arc<str>,
    records: Vec<Record>,
    /// How many of the records are known to be no drafts.
    cleared: usize,
    /// What the hooks of the latest loop that served it must see before it is stored.
    unvetted: Option<Unvetted>,
    link: Option<Link>,
    pub(crate) machine: Machine,
    pub(crate) mailbox: Arc<Mailbox>,
    pub(crate) feed: Feed,
    pub(crate) meters: Meters,
    /// A sub-agent shares its meters with the run at the top, which counts what is left on them.
    pub(crate) is_sub_agent: bool,
    pub(crate) scratch: Scratch,
    pub(crate) values: Values,
}

/// A stored record that cannot be part of its run.
pub(crate) struct BadRecord {
    /// Its position, from 0.
    pub(crate) index: usize,
    /// The end of a sentence about it.
    pub(crate) problem: String,
}

impl Run {
    fn empty(id: Arc<str>, version: u32) -> Self {
        Self {
            records: vec![Record::Created { version, id: id.clone() }],
            id,
            cleared: 1,
            unvetted: None,
            link: None,
            machine: Machine::default(),
            mailbox: Arc::default(),
            feed: Feed::default(),
            meters: Meters::default(),
            is_sub_agent: false,
            scratch: Scratch::default(),
            values: Values::default(),
        }
    }

    /// The run that stored records make.
    pub(crate) fn fold(records: impl IntoIterator<Item = Record>) -> Result<Self, BadRecord> {
        let mut records = records.into_iter();
        let Some(Record::Created { version, id }) = records.next() else {
            return Err(BadRecord { index: 0, problem: "is not the start of a run".into() });
        };
        if version > VERSION {
            return Err(BadRecord { index: 0, problem: too_new(version.into()) });
        }
        let mut run = Self::empty(id, version);
        for record in records {
            run.add_stored(record)?;
        }
        Ok(run)
    }

    fn add_stored(&mut self, record: Record) -> Result<(), BadRecord> {
        if let Err(why) = self.machine.apply(&record) {
            let problem = format!("is out of place: {why}");
            return Err(BadRecord { index: self.records.len(), problem });
        }
        self.records.push(record);
        Ok(())
    }

    /// Adds what has just happened, and tells the watchers.
    pub(crate) fn record(&mut self, record: Record) {
        self.amend(&record);
        let is_draft = self.is_screened() && self.machine.delivers_unscreened(&record);
        if self.feed.is_watched() && !is_draft {
            for event in events_of(&record, &self.machine, self.feed.holds_back()) {
                self.feed.release(&event);
            }
        }
        let applied = self.machine.apply(&record);
        debug_assert_eq!(applied, Ok(()), "{record:?}");
        self.records.push(record);
    }

    /// Records what was spent on a request that gave no response, if anything was.
    pub(crate) fn record_spent(&mut self, usage: Usage) {
        if usage != Usage::default() {
            self.record(Record::Spent { usage });
        }
    }

    /// Records the messages that handles have posted.
    pub(crate) fn collect_mail(&mut self) {
        let letters = mem::take(&mut *lock(&self.mailbox.letters));
        for letter in letters {
            if !self.machine.has_had(&letter) {
                self.record(letter);
            }
        }
    }
}

/// A run without messages. [Push](Run::push) a prompt before running it.
impl Default for Run {
    fn default() -> Self {
        Self::empty(id::unique().into(), VERSION)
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
        serializer.collect_seq(self.without_withheld_answer().iter().chain(&letters))
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_records(Vec::<Record>::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}
