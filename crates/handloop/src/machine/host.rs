//! What the host may do to a run between steps, and the records that say so.

use std::sync::Arc;

use serde_json::Value;

use super::{output, state::Machine};
use crate::{
    message::{Message, Status, ToolCall, ToolResult},
    outcome::{Outcome, RunState, Stop},
    record::{Hold, Record},
    tool::ToolOutput,
    wording,
};

/// The host's say over a call that waits for it.
pub(crate) enum Decision<'a> {
    /// With other arguments than the model's, if any.
    Approve(Option<Arc<str>>),
    Deny(&'a str),
    Supply(Status, ToolOutput),
    Fill(Value),
}

impl Machine {
    pub(crate) fn state(&self) -> RunState {
        if self.outcome.is_some() {
            RunState::Ended
        } else if self.held().is_empty() {
            RunState::Active
        } else {
            RunState::Paused
        }
    }

    /// Whether the turn was cut short, and so can be taken up again.
    pub(crate) fn can_reopen(&self) -> bool {
        let stop = self.outcome.as_ref().map(Outcome::stop);
        matches!(stop, Some(Stop::Cancelled | Stop::Failed))
    }

    /// The record that closes the first open call without running it, if there is one.
    pub(crate) fn abandon_call(&self) -> Option<Record> {
        Some(Record::settled(self.open_calls.as_ref()?.abandon_first(), self.spent.time_us))
    }

    /// The next thing to record before the host begins a turn. Open calls are closed without
    /// running, and queued messages land.
    pub(crate) fn before_prompt(&self) -> Option<Record> {
        if let Some(record) = self.abandon_call() {
            return Some(record);
        }
        if !self.queue.is_empty() {
            return Some(Record::Delivered { index: 0 });
        }
        None
    }

    /// Nothing may come between calls and their results, so then the message is queued.
    pub(crate) fn observed(&self, message: Message) -> Record {
        if self.open_calls.is_some() {
            return Record::Queued { message, follow_up: false, key: None };
        }
        Record::Observed { message }
    }

    /// The records of a decision. `None` if no call with that id is held.
    pub(crate) fn decide(&self, id: &str, decision: Decision<'_>) -> Option<Vec<Record>> {
        let held = self.held().into_iter().find(|held| held.id == id)?;
        // A sub-agent's call has a path for its id, and the decision is nested along that path.
        if let Some((outer, inner)) = id.split_once('/') {
            let records = self.sub_agents.get(outer)?.machine.decide(inner, decision)?;
            let nested = |record| Record::Nested { call: outer.into(), record: Box::new(record) };
            return Some(records.into_iter().map(nested).collect());
        }
        let call = &held.call;
        let record = match decision {
            Decision::Approve(arguments) => {
                let amended = arguments.map(|arguments| ToolCall { arguments, ..call.clone() });
                Record::Approved { call: call.id.clone(), amended }
            }
            Decision::Fill(answers) => Record::Filled { call: call.id.clone(), answers },
            Decision::Deny(reason) if held.hold == Hold::Interrupted || held.form.is_some() => {
                let text = wording::not_repeated(reason);
                Record::settled(ToolResult::new(call, Status::Interrupted, text), 0)
            }
            Decision::Deny(reason) => {
                Record::settled(ToolResult::new(call, Status::Denied, wording::denied(reason)), 0)
            }
            Decision::Supply(status, supplied) => {
                let bytes = self.open_calls.as_ref()?.output_share.bytes(None);
                let mut records = output::finished(call, status, supplied, bytes, 0);
                if let Some(Record::Finished { supplied, .. }) = records.last_mut() {
                    *supplied = true;
                }
                return Some(records);
            }
        };
        Some(vec![record])
    }
}
