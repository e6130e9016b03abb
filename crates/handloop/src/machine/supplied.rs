//! Results that the host supplied. They join the run at once, since the host may have no loop at hand,
//! and pass the `after_tool` hooks before anything else happens.

use super::{
    open_calls::Misplaced,
    output,
    rules::Rules,
    state::{Machine, Supplied},
    task::Task,
};
use crate::{
    message::{Message, Role, Status, ToolResult},
    record::Record,
    tool::ToolOutput,
};

impl Supplied {
    /// The record of what the hooks made of it.
    pub(crate) fn revised(&self, status: Status, output: ToolOutput) -> Record {
        Record::Revised { result: output::result(&self.call, status, output, self.output_bytes) }
    }
}

impl Machine {
    pub(super) fn revise(&self, rules: &Rules) -> Option<Task> {
        if !rules.sees_results {
            return None;
        }
        Some(Task::Revise(Box::new(self.supplied.first()?.clone())))
    }

    pub(super) fn note_supplied(
        &mut self,
        result: &ToolResult,
        is_answer: bool,
    ) -> Result<(), Misplaced> {
        let calls = self.calls_mut()?;
        let output_bytes = calls.output_share.bytes(None);
        let call = calls.slot_mut(result.call_id())?.call.clone();
        self.supplied.push(Supplied { call, result: result.clone(), is_answer, output_bytes });
        Ok(())
    }

    /// Puts the result in the place of the supplied one, wherever that has come to by now.
    pub(super) fn take_revision(&mut self, revised: &ToolResult) -> Result<(), Misplaced> {
        let is_its = |result: &ToolResult| result.call_id() == revised.call_id();
        if !self.supplied.first().is_some_and(|first| is_its(&first.result)) {
            return Err("no such supplied result waits for the hooks");
        }
        let supplied = self.supplied.remove(0);
        if let Some(calls) = &mut self.open_calls {
            calls.revise(revised);
        }
        for result in self.turn.hosts_results().filter(|result| is_its(result)) {
            *result = revised.clone();
        }
        if let Some(at) = self.history.iter().rposition(|message| message.results().any(is_its)) {
            let results = self.history[at].results();
            let results =
                results.map(|result| if is_its(result) { revised } else { result }.clone());
            self.splice_history(at, Some(Message::new(Role::Tool, results)));
        }
        if supplied.is_answer
            && revised.text() != supplied.result.text()
            && let Some(ending) = &mut self.turn.ending
        {
            ending.answer = Some(revised.text().into());
        }
        Ok(())
    }
}
