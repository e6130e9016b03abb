//! Keeping a run's records where they outlive the process.

mod file;
mod lines;
mod memory;

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Error, ErrorKind, Record, Run};
pub use file::FileJournal;
pub use memory::MemoryJournal;

/// The stored records of one run.
///
/// The loop starts a tool only once the record of its start is stored, so all that a store must do
/// is keep a list and let one writer at a time extend it. To check one of your own, run
/// [`testing::check_journal`](crate::testing::check_journal).
#[async_trait]
pub trait Journal: Send + Sync + 'static {
    /// The records from position `from` on, counted from 0. None if there are no more than that.
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError>;

    /// Stores records durably, if they come straight after the last one there.
    ///
    /// Otherwise it stores nothing and fails with a [conflict](JournalError::conflict), with one
    /// exception: the latest append, made again by the same writer, succeeds and changes nothing,
    /// since that writer may never have heard back. After a crash, a prefix of the records may be there.
    async fn append(&self, append: Append<'_>) -> Result<(), JournalError>;
}

#[async_trait]
impl<J: Journal + ?Sized> Journal for Arc<J> {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        J::read(self, from).await
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        J::append(self, append).await
    }
}

/// Records to add to a [`Journal`].
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    pub(crate) sequence: u64,
    pub(crate) writer: &'a str,
    pub(crate) records: &'a [Record],
}

impl<'a> Append<'a> {
    /// The position of the first record: how many the writer believes to be there.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// An id that no other holder of the run has.
    pub fn writer(&self) -> &'a str {
        self.writer
    }

    /// The records. There is at least one.
    pub fn records(&self) -> &'a [Record] {
        self.records
    }
}

/// The end of a journal's list, which decides whether an append may go ahead.
#[derive(Debug, Default)]
struct Tip {
    length: u64,
    latest: Option<(String, u64)>,
}

impl Tip {
    /// Returns whether the records are still to be stored.
    fn admits(&self, writer: &str, sequence: u64) -> Result<bool, JournalError> {
        match &self.latest {
            _ if sequence == self.length => Ok(true),
            Some((last_writer, at)) if last_writer == writer && *at == sequence => Ok(false),
            _ => Err(JournalError::conflict()),
        }
    }

    fn advance(&mut self, writer: &str, count: usize) {
        self.latest = Some((writer.into(), self.length));
        self.length += count as u64;
    }
}

/// Why a [`Journal`] could not be opened, read or extended.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct JournalError {
    message: String,
    is_conflict: bool,
}

impl JournalError {
    /// A failure whose message names the cause.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_conflict: false }
    }

    /// Another writer has the run.
    pub fn conflict() -> Self {
        Self { message: "another process has taken over this run".into(), is_conflict: true }
    }

    /// Whether another writer has the run.
    pub fn is_conflict(&self) -> bool {
        self.is_conflict
    }
}

impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Self::new(
            if error.is_conflict { ErrorKind::Conflict } else { ErrorKind::Journal },
            error.message,
        )
    }
}

/// A run's tie to its journal.
pub(crate) struct Link {
    journal: Box<dyn Journal>,
    writer: String,
    saved: usize,
    /// Where the append ended that was last begun. If it was never answered, it is made again as it was.
    attempted: usize,
}

impl Run {
    /// The run that a journal holds, or a new one without messages if it is empty. From here on
    /// the loop stores each record before it acts on it.
    ///
    /// # Errors
    /// If the journal cannot be read, or its records do not make a run.
    pub async fn open(journal: impl Journal) -> Result<Self, Error> {
        let records = journal.read(0).await?;
        let saved = records.len();
        let mut run = if saved == 0 { Self::default() } else { Self::from_records(records)? };
        run.link = Some(Link {
            journal: Box::new(journal),
            writer: crate::id::unique(),
            saved,
            attempted: saved,
        });
        Ok(run)
    }

    /// Stores the run in an empty journal, and keeps it there from now on.
    ///
    /// # Errors
    /// If the journal is not empty, or cannot be written.
    pub async fn keep_in(&mut self, journal: impl Journal) -> Result<(), Error> {
        let mut link = Link {
            journal: Box::new(journal),
            writer: crate::id::unique(),
            saved: 0,
            attempted: 0,
        };
        link.save(self.records()).await?;
        self.link = Some(link);
        Ok(())
    }

    /// Stores what the journal does not have yet. The loop does this itself; call it to keep a
    /// decision or a message without running on. Without a journal it does nothing.
    ///
    /// # Errors
    /// If the journal cannot be written, in which case calling again is safe, or if another writer
    /// has [taken over](ErrorKind::Conflict).
    pub async fn save(&mut self) -> Result<(), Error> {
        self.collect_mail();
        match &mut self.link {
            Some(link) => Ok(link.save(&self.records).await?),
            None => Ok(()),
        }
    }
}

impl Link {
    async fn save(&mut self, records: &[Record]) -> Result<(), JournalError> {
        while self.saved < records.len() {
            if self.attempted == self.saved {
                self.attempted = records.len();
            }
            let records = &records[self.saved..self.attempted];
            self.journal
                .append(Append { sequence: self.saved as u64, writer: &self.writer, records })
                .await?;
            self.saved = self.attempted;
        }
        Ok(())
    }
}
