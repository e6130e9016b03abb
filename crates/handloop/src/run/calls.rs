//! A run's calls beside their results, as its records have them.

use std::collections::BTreeMap;

use super::Run;
use crate::{
    message::{ToolCall, ToolResult},
    record::Record,
};

impl Run {
    /// The calls of the latest turn that have their results, in the order in which they were made.
    /// The host's calls are among them, and so are those that compaction took out of the messages.
    /// A call that ran with the [host's arguments](Self::approve_with) has those.
    pub fn turn_calls(&self) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
        self.calls().skip(self.machine.earlier_calls() as usize)
    }

    /// The same for all turns.
    pub(crate) fn calls(&self) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        let (mut approved, mut amended) = (BTreeMap::new(), BTreeMap::new());
        for record in &self.records {
            match record {
                Record::Replied(reply) => calls.extend(reply.message.calls()),
                Record::Proposed(proposal) => calls.extend(&proposal.calls),
                Record::Finished { result, .. } | Record::Revised { result, .. } => {
                    results.push(result)
                }
                Record::Approved { call, amended } => {
                    approved.insert(&**call, amended.as_ref());
                }
                Record::Held { call, amended: Some(held), .. } => {
                    amended.insert(&**call, held);
                }
                Record::Allowed { call } => {
                    if let Some(Some(allowed)) = approved.remove(&**call) {
                        amended.insert(&**call, allowed);
                    }
                }
                Record::Imported { messages } => {
                    calls.extend(messages.iter().flat_map(|message| message.calls()));
                    results.extend(messages.iter().flat_map(|message| message.results()));
                }
                _ => {}
            }
        }
        let results: BTreeMap<_, _> =
            results.into_iter().map(|result| (result.call_id(), result)).collect();
        calls.into_iter().filter_map(move |call| {
            let call = amended.get(call.id()).copied().unwrap_or(call);
            Some((call, *results.get(call.id())?))
        })
    }
}
