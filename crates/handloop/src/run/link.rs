//! A run's tie to its journal.

use crate::{
    journal::{Append, Journal, JournalError},
    outcome::RunState,
    record::Record,
    support::id,
};

pub(super) struct Link {
    pub(super) journal: Box<dyn Journal>,
    /// How many records the journal is known to have.
    pub(super) saved: usize,
    writer: String,
    /// An append that was begun and never answered is made again exactly as it was.
    unanswered: Option<Pending>,
}

#[derive(Clone, Copy)]
struct Pending {
    /// How many records the journal has after it.
    end: usize,
    state: RunState,
}

impl Link {
    pub(super) fn new(journal: impl Journal, saved: usize) -> Self {
        Self { journal: Box::new(journal), saved, writer: id::unique(), unanswered: None }
    }

    /// How many records the journal has, or may have.
    pub(super) fn sent(&self) -> usize {
        self.unanswered.map_or(self.saved, |pending| pending.end)
    }

    pub(super) async fn save(
        &mut self,
        run_id: &str,
        records: &[Record],
        state: RunState,
    ) -> Result<(), JournalError> {
        while self.saved < records.len() {
            let pending = *self.unanswered.get_or_insert(Pending { end: records.len(), state });
            let append = Append {
                sequence: self.saved as u64,
                writer: &self.writer,
                records: &records[self.saved..pending.end],
                state: pending.state,
                run_id,
            };
            self.journal.append(append).await?;
            self.saved = pending.end;
            self.unanswered = None;
        }
        Ok(())
    }
}
