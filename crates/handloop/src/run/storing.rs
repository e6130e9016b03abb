//! Keeping a run in a journal.

use super::{Run, link::Link};
use crate::{
    error::Error,
    error_kind::ErrorKind,
    journal::{Journal, JournalError},
    outcome::RunState,
    record::Record,
};

const UNSCREENED: &str = "a message cannot be stored, since no loop's prompt checks have seen it; \
    call `Loop::screen` first, or `Run::skip_screening` if there are no checks";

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
        (run.link, run.cleared) = (Some(Link::new(journal, saved)), run.records.len());
        Ok(run)
    }

    /// Stores the run in an empty journal, and keeps it there from now on. For a new run,
    /// [open](Self::open) the journal and then push the prompt.
    ///
    /// # Errors
    /// If the journal is not empty or cannot be written, or if a message [waits](Self::save) for its checks.
    pub async fn keep_in(&mut self, journal: impl Journal) -> Result<(), Error> {
        self.clear_all()?;
        let mut link = Link::new(journal, 0);
        link.save(&self.id, &self.records, self.state()).await?;
        self.link = Some(link);
        Ok(())
    }

    /// Stores what the journal does not have yet. The loop does this itself; call it to keep a
    /// decision without running on. Without a journal it does nothing.
    ///
    /// A user's message is stored only once a loop has [screened](crate::Loop::screen) it, unless the
    /// run's earlier messages show that its loop has no prompt checks. An answer whose check has failed
    /// is dropped, and the model is asked again.
    ///
    /// # Errors
    /// If a message [waits](ErrorKind::Unscreened) for that. If the journal
    /// cannot be written, in which case calling again is safe, or if another writer has
    /// [taken over](ErrorKind::Conflict).
    pub async fn save(&mut self) -> Result<(), Error> {
        if !self.has_journal() {
            return Ok(());
        }
        self.clear_all()?;
        self.save_cleared().await
    }

    /// Leaves no draft, unless a message must wait. A result that the host supplied is its own to store.
    fn clear_all(&mut self) -> Result<(), Error> {
        self.check_screened()?;
        self.skip_screening();
        Ok(())
    }

    /// Lets the messages that it has now be stored as they are. It is for a process that has no loop.
    /// A loop's prompt checks still see them before any model does.
    pub fn skip_screening(&mut self) {
        self.collect_mail();
        self.drop_withheld_answer();
        self.cleared = self.records.len();
    }

    pub(crate) fn has_journal(&self) -> bool {
        self.link.is_some()
    }

    /// Fails if a message waits for the prompt checks.
    pub(crate) fn check_screened(&self) -> Result<(), Error> {
        let is_draft = self.machine.unscreened().any(|(record, _)| record >= self.cleared);
        if self.is_screened() && (is_draft || self.first_letter().is_some()) {
            return Err(Error::new(ErrorKind::Unscreened, UNSCREENED));
        }
        Ok(())
    }

    pub(crate) async fn save_cleared(&mut self) -> Result<(), Error> {
        let state = self.state_after(self.cleared);
        let Some(link) = &mut self.link else { return Ok(()) };
        Ok(link.save(&self.id, &self.records[..self.cleared], state).await?)
    }

    /// A run that has drafts after these records has work to do.
    fn state_after(&self, records: usize) -> RunState {
        if records == self.records.len() { self.state() } else { RunState::Active }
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
                self.cleared = link.saved;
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
