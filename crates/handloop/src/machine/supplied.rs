//! Results that the host supplied. They join the run at once, since the host may have no loop at hand,
//! and pass the `after_tool` hooks before anything else happens.

use super::{
    open_calls::Misplaced,
    order::Returned,
    output,
    state::{Machine, Supplied},
    turn::Phase,
};
use crate::{message::ToolResult, record::Record};

impl Supplied {
    /// The records of what the hooks made of it.
    pub(crate) fn revised(&self, returned: Returned, at_us: u64) -> Vec<Record> {
        let Returned { status, output, halt } = returned;
        let result = output::result(&self.call, status, output, self.output_bytes);
        let halted = halt.map(|outcome| Record::Halted { outcome, at_us });
        halted.into_iter().chain([Record::Revised { result }]).collect()
    }
}

impl Machine {
    pub(super) fn note_supplied(&mut self, result: &ToolResult) -> Result<(), Misplaced> {
        let record = self.position;
        let calls = self.calls_mut()?;
        let output_bytes = calls.output_share.bytes(None);
        let call = calls.slot_mut(result.call_id())?.call.clone();
        self.supplied.push(Supplied { call, result: result.clone(), record, output_bytes });
        Ok(())
    }

    /// Puts the result in the place of the supplied one, wherever that has come to by now.
    pub(super) fn take_revision(&mut self, revised: &ToolResult) -> Result<(), Misplaced> {
        if self.supplied.first().is_none_or(|first| first.call.id != revised.call_id) {
            return Err("no such supplied result waits for the hooks");
        }
        // An answer can be longer than the result that was cut from it, and stays so if that is unchanged.
        if self.supplied.remove(0).result.text() != revised.text()
            && let Phase::Checking(checking) = &mut self.turn.phase
            && checking.source.call.as_ref() == Some(&revised.call_id)
        {
            checking.ending.answer = Some(revised.text().into());
        }
        if let Ok(calls) = self.calls_mut() {
            calls.revise(revised);
        }
        self.transcript.revise(revised);
        Ok(())
    }
}
