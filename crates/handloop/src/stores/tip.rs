//! The end of a journal's list, which decides whether an append may go ahead.

use crate::{journal::JournalError, record::Record};

#[derive(Debug, Default)]
pub(super) struct Tip {
    length: u64,
    latest: Option<Latest>,
}

/// Who made the latest append, and where.
#[derive(Debug)]
struct Latest {
    writer: String,
    sequence: u64,
}

#[derive(PartialEq)]
pub(super) enum Admission {
    /// The records are to be stored.
    New,
    /// They are there already, since this is the latest append again.
    Repeated,
}

impl Tip {
    pub(super) fn after(records: &[Record]) -> Self {
        Self { length: records.len() as u64, latest: None }
    }

    pub(super) fn admit(&self, writer: &str, sequence: u64) -> Result<Admission, JournalError> {
        if sequence == self.length {
            return Ok(Admission::New);
        }
        if let Some(latest) = &self.latest
            && latest.writer == writer
            && latest.sequence == sequence
        {
            return Ok(Admission::Repeated);
        }
        Err(JournalError::conflict())
    }

    pub(super) fn advance(&mut self, writer: &str, count: usize) {
        self.latest = Some(Latest { writer: writer.into(), sequence: self.length });
        self.length += count as u64;
    }
}
