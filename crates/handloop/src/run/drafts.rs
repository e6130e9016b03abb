//! The records at a run's end that wait for a loop's hooks. `machine/drafts.rs` has the rules.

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

    /// How many records the host may store. A result that it supplied is its own to store.
    pub(super) fn settled(&self) -> usize {
        let answers = self.unvetted.is_some_and(|unvetted| unvetted.answers);
        let unvetted = Unvetted { messages: self.is_screened(), results: false, answers };
        self.machine.first_draft(self.cleared, unvetted).unwrap_or(self.records.len())
    }

    /// Changes the records that no journal has, by what `next` says of them.
    pub(super) fn amend(&mut self, next: &Record) {
        let from = self.link.as_ref().map_or(0, |link| link.sent());
        let drafts = Drafts { from, records: &mut self.records[from..] };
        if self.machine.amend(next, self.cleared, drafts) {
            let folded = self.machine.refold(&self.records[1..]);
            debug_assert_eq!(folded, Ok(()));
        }
    }

    /// Its drafts for a copy of it, which must not take an unchecked answer for a stored one.
    pub(super) fn drafts_to_copy(&self) -> Vec<Record> {
        let mut records = self.records[self.cleared..].to_vec();
        if self.withheld_answer().is_some() {
            self.machine
                .strike_answer(self.cleared, Drafts { from: self.cleared, records: &mut records });
        }
        records
    }

    /// The place among the messages of an answer that a check has yet to see.
    pub(super) fn withheld_answer(&self) -> Option<usize> {
        self.machine.withheld_answer(self.cleared)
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
