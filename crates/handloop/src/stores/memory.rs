use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::{Append, Journal, JournalError, Tip};
use crate::{Record, sync::lock};

/// A [`Journal`] in this process's memory. Clones are the same journal.
#[derive(Clone, Debug, Default)]
pub struct MemoryJournal(Arc<Mutex<(Vec<Record>, Tip)>>);

impl MemoryJournal {
    /// An empty journal.
    pub fn new() -> Self {
        Self::default()
    }
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        Ok(lock(&self.0).0.iter().skip(from.try_into().unwrap_or(usize::MAX)).cloned().collect())
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        let (records, tip) = &mut *lock(&self.0);
        if tip.admits(append.writer, append.sequence)? {
            records.extend_from_slice(append.records);
            tip.advance(append.writer, append.records.len());
        }
        Ok(())
    }
}
