//! Keeping a run in a journal.

use super::{Run, link::Link};
use crate::{
    error::Error,
    journal::{Journal, JournalError},
    record::Record,
};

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
        run.link = Some(Link::new(journal, saved));
        Ok(run)
    }

    /// Stores the run in an empty journal, and keeps it there from now on.
    ///
    /// # Errors
    /// If the journal is not empty, or cannot be written.
    pub async fn keep_in(&mut self, journal: impl Journal) -> Result<(), Error> {
        let mut link = Link::new(journal, 0);
        link.save(&self.id, self.records(), self.state()).await?;
        self.link = Some(link);
        Ok(())
    }

    /// Stores what the journal does not have yet. The loop does this itself; call it to keep a
    /// decision or a message without running on. Without a journal it does nothing.
    ///
    /// # Errors
    /// If the journal cannot be written, in which case calling again is safe, or if another writer
    /// has [taken over](crate::ErrorKind::Conflict).
    pub async fn save(&mut self) -> Result<(), Error> {
        self.collect_mail();
        self.save_records().await
    }

    pub(crate) async fn save_records(&mut self) -> Result<(), Error> {
        let Some(link) = &mut self.link else { return Ok(()) };
        Ok(link.save(&self.id, &self.records, self.machine.state()).await?)
    }

    /// Takes in what other processes have added to the journal, without reading the rest again.
    /// Without a journal it does nothing.
    ///
    /// # Errors
    /// If the journal cannot be read. A [conflict](crate::ErrorKind::Conflict) if it has records that do
    /// not follow this run's: [open](Self::open) it again then.
    pub async fn catch_up(&mut self) -> Result<(), Error> {
        for record in self.unseen_records().await? {
            self.add_stored(record)?;
            if let Some(link) = &mut self.link {
                link.saved += 1;
            }
        }
        Ok(())
    }

    async fn unseen_records(&self) -> Result<Vec<Record>, JournalError> {
        let Some(link) = &self.link else { return Ok(Vec::new()) };
        // The last that we know of comes too, to show that this is still the same run.
        let from = link.saved.saturating_sub(1);
        let records = link.journal.read(from as u64).await?;
        let Some(unseen) = records.strip_prefix(&self.records[from..link.saved]) else {
            return Err(JournalError::conflict());
        };
        let has_unsaved = link.saved < self.records.len();
        if has_unsaved && !unseen.is_empty() {
            return Err(JournalError::conflict());
        }
        Ok(unseen.to_vec())
    }
}
