//! A run's tie to its journal.

use crate::{Append, Error, ErrorKind, Journal, JournalError, Record, Run, RunState};

pub(super) struct Link {
    journal: Box<dyn Journal>,
    writer: String,
    saved: usize,
    /// The end and state of an append that was begun and never answered. It is made again as it was.
    unanswered: Option<(usize, RunState)>,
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
    /// has [taken over](ErrorKind::Conflict).
    pub async fn save(&mut self) -> Result<(), Error> {
        self.collect_mail();
        let state = self.link.is_some().then(|| self.state());
        match self.link.as_mut().zip(state) {
            Some((link, state)) => Ok(link.save(&self.id, &self.records, state).await?),
            None => Ok(()),
        }
    }

    /// Takes in what other processes have added to the journal, without reading the rest again.
    /// Without a journal it does nothing.
    ///
    /// # Errors
    /// If the journal cannot be read. A [conflict](ErrorKind::Conflict) if it has records that do
    /// not follow this run's: [open](Self::open) it again then.
    pub async fn catch_up(&mut self) -> Result<(), Error> {
        let Some(link) = &mut self.link else { return Ok(()) };
        // The last that we know of comes too, to show that this is still the same run.
        let from = link.saved.saturating_sub(1);
        let records = link.journal.read(from as u64).await?;
        let known = &self.records[from..link.saved];
        let has_unsaved = link.saved < self.records.len();
        let new = records.strip_prefix(known).filter(|new| new.is_empty() || !has_unsaved);
        for record in new.ok_or_else(JournalError::conflict)? {
            self.machine.apply(record).map_err(|why| {
                let message = format!("record {} is out of place: {why}", link.saved + 1);
                Error::new(ErrorKind::History, message)
            })?;
            self.records.push(record.clone());
            link.saved += 1;
        }
        Ok(())
    }
}

impl Link {
    fn new(journal: impl Journal, saved: usize) -> Self {
        Self { journal: Box::new(journal), writer: crate::id::unique(), saved, unanswered: None }
    }

    async fn save(
        &mut self,
        run_id: &str,
        records: &[Record],
        state: RunState,
    ) -> Result<(), JournalError> {
        while self.saved < records.len() {
            let (end, state) = *self.unanswered.get_or_insert((records.len(), state));
            let (sequence, records) = (self.saved as u64, &records[self.saved..end]);
            self.journal
                .append(Append { sequence, writer: &self.writer, records, state, run_id })
                .await?;
            (self.saved, self.unanswered) = (end, None);
        }
        Ok(())
    }
}
