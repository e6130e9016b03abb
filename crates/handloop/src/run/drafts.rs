//! The records at a run's end that wait for a loop's hooks. `machine/drafts.rs` has the rules.

use std::borrow::Cow;

use super::Run;
use crate::{
    machine::{Drafts, Rules, Unvetted},
    message::Message,
    record::Record,
    support::sync::lock,
};

impl Run {
    /// Notes which hooks the loop has that now serves it.
    pub(crate) fn serve_under(&mut self, rules: &Rules) {
        self.feed.hold_back(rules.holds_back);
        self.unvetted = Some(Unvetted::under(rules));
        self.clear_drafts();
    }

    /// Lets go of the drafts that the loop which serves it has no hook for, or whose hooks have seen them.
    pub(crate) fn clear_drafts(&mut self) {
        if let Some(unvetted) = self.unvetted {
            let first = self.machine.first_draft(self.cleared, unvetted);
            self.cleared = first.unwrap_or(self.records.len());
        }
    }

    /// Whether its messages wait for prompt checks. Until a loop has served it, they may have to.
    pub(super) fn is_screened(&self) -> bool {
        self.unvetted.map_or(!self.machine.goes_unscreened, |unvetted| unvetted.messages)
    }

    /// Changes the records that no journal has, by what `next` says of them.
    pub(super) fn amend(&mut self, next: &Record) {
        let from = self.link.as_ref().map_or(0, |link| link.sent());
        let drafts = Drafts { from, records: &mut self.records[from..] };
        if self.machine.amend(next, self.cleared, self.unvetted.unwrap_or_default(), drafts) {
            self.refold();
        }
    }

    /// The place among the messages of an answer that a check has yet to see.
    pub(super) fn withheld_answer(&self) -> Option<usize> {
        self.machine.withheld_answer(self.cleared, self.unvetted?)
    }

    /// Its records as they can be copied or stored, which is without the words of such an answer.
    pub(super) fn without_withheld_answer(&self) -> Cow<'_, [Record]> {
        let mut records = Cow::Borrowed(self.records.as_slice());
        if self.withheld_answer().is_some() {
            self.machine.amend_answer(None, &mut Drafts { from: 0, records: records.to_mut() });
        }
        records
    }

    /// Drops such an answer, so that what came after it can be stored. The model is then asked again.
    pub(crate) fn drop_withheld_answer(&mut self) {
        if let Cow::Owned(records) = self.without_withheld_answer() {
            self.records = records;
            self.refold();
        }
    }

    fn refold(&mut self) {
        let folded = self.machine.refold(&self.records[1..]);
        debug_assert_eq!(folded, Ok(()));
    }

    /// The first message that a handle has posted and the run has yet to record.
    pub(crate) fn first_letter(&self) -> Option<Message> {
        let letters = &mut *lock(&self.mailbox.letters);
        letters.retain(|letter| !self.machine.has_had(letter));
        let Record::Queued { message, .. } = letters.first()? else { return None };
        Some(message.clone())
    }

    /// Records what the checks made of the earliest message that waited for them, which may be a letter.
    pub(crate) fn record_screening(&mut self, screened: Record) {
        if self.machine.unscreened().next().is_none() {
            let letter = lock(&self.mailbox.letters).remove(0);
            self.record(letter);
        }
        self.record(screened);
    }
}
