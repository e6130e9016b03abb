use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::tip::{Admission, Tip};
use crate::{
    journal::{Append, Journal, JournalError, records_from},
    record::Record,
    support::sync::lock,
};

/// A [`Journal`] in this process's memory. Clones are the same journal.
///
/// ```
/// use handloop::{MemoryJournal, Run};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let journal = MemoryJournal::new();
/// let mut run = Run::open(journal.clone()).await?;
/// run.save().await?;
/// assert_eq!(Run::open(journal).await?.id(), run.id());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryJournal(Arc<Mutex<Stored>>);

#[derive(Debug, Default)]
struct Stored {
    records: Vec<Record>,
    tip: Tip,
}

impl MemoryJournal {
    /// An empty journal.
    pub fn new() -> Self {
        Self::default()
    }
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        Ok(records_from(&lock(&self.0).records, from))
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        let Stored { records, tip } = &mut *lock(&self.0);
        if tip.admit(append.writer, append.sequence)? == Admission::New {
            records.extend_from_slice(append.records);
            tip.advance(append.writer, append.records.len());
        }
        Ok(())
    }
}
