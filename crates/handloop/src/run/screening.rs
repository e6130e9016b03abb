//! Keeps a message or a supplied result out of the journal until the host's code has seen it.

use super::Run;
use crate::{message::Message, record::Record, support::sync::lock};

impl Run {
    /// The first message that a handle has posted and the run has yet to record.
    pub(crate) fn first_letter(&self) -> Option<Message> {
        let letters = &mut *lock(&self.mailbox.letters);
        letters.retain(|letter| !self.machine.has_had(letter));
        users_messages(letters.first_mut()?).first().cloned()
    }

    /// Records what the checks made of `original`, and takes that out of any record not yet stored.
    pub(crate) fn record_screening(&mut self, original: &Message, screened: Record) {
        if self.first_letter().is_some_and(|letter| letter.ptr_eq(original)) {
            let letter = lock(&self.mailbox.letters).remove(0);
            self.record(letter);
        }
        if let Record::Screened { message: Some(replacement), .. } = &screened
            && let Some(unstored) = self.find_unstored(original)
        {
            *unstored = replacement.clone();
        }
        self.record(screened);
    }

    /// Records what the hooks made of a supplied result, and takes that out of its record if it is not
    /// stored yet.
    pub(crate) fn record_revision(&mut self, revision: Record) {
        let first = self.first_unstored();
        for record in &mut self.records[first..] {
            if let Record::Finished { result, answer, .. } = record
                && let Record::Revised { result: revised } = &revision
                && result.call_id() == revised.call_id()
                && result != revised
            {
                *answer = answer.take().map(|_| revised.text().into());
                *result = revised.clone();
            }
        }
        self.record(revision);
    }

    fn first_unstored(&self) -> usize {
        self.link.as_ref().map_or(0, |link| link.sent())
    }

    /// Whether saving would store a message that the checks have not seen.
    pub(crate) fn would_store_unscreened(&mut self) -> bool {
        let unscreened: Vec<Message> = self.machine.unscreened().cloned().collect();
        unscreened.iter().any(|message| self.find_unstored(message).is_some())
    }

    fn find_unstored(&mut self, wanted: &Message) -> Option<&mut Message> {
        let first = self.first_unstored();
        let mut messages = self.records[first..].iter_mut().rev().flat_map(users_messages);
        messages.find(|message| message.ptr_eq(wanted))
    }
}

fn users_messages(record: &mut Record) -> &mut [Message] {
    match record {
        Record::Prompted { message, .. } | Record::Queued { message, .. } => {
            std::slice::from_mut(message)
        }
        Record::Imported { messages } => messages,
        _ => &mut [],
    }
}
