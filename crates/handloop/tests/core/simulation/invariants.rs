//! What must hold of a run's records, whatever happened to it.

use std::collections::HashSet;

use handloop::{Record, Run};

use crate::support::*;

/// What a run has spent, its sub-agents included.
#[derive(Default)]
pub struct Spent {
    pub tokens: u64,
    pub cost: f64,
    /// The path of each call that has started.
    pub calls: HashSet<String>,
    pub compactions: u32,
    pub sub_agent_replies: u32,
}

impl Spent {
    pub fn add(&mut self, record: &Record, path: &str) {
        match record {
            Record::Replied(reply) => {
                self.tokens += reply.context_tokens();
                self.cost += reply.usage().cost().unwrap();
                self.sub_agent_replies += u32::from(!path.is_empty());
            }
            Record::Compacted(_) => self.compactions += 1,
            Record::Started { call, .. } => {
                self.calls.insert(format!("{path}/{call}"));
            }
            Record::Nested { call, record, .. } => self.add(record, &format!("{path}/{call}")),
            _ => {}
        }
    }
}

pub fn every_prefix_is_a_valid_run(run: &Run) {
    for end in 1..=run.records().len() {
        assert_sendable(Run::from_records(run.records()[..end].to_vec()).unwrap().messages());
    }
}

pub fn every_call_has_one_result(run: &Run) {
    let (mut made, mut finished) = (Vec::new(), Vec::new());
    for record in run.records() {
        match record {
            Record::Replied(reply) => made.extend(reply.message().calls().map(|call| call.id())),
            Record::Proposed(proposal) => {
                made.extend(proposal.calls().iter().map(|call| call.id()))
            }
            Record::Finished { result, .. } => finished.push(result.call_id()),
            _ => {}
        }
    }
    finished.sort_unstable();
    assert_eq!(made, finished);
}

pub fn a_compaction_shrinks_the_history_or_was_paid_for(run: &Run) {
    for record in run.records() {
        if let Record::Compacted(compacted) = record {
            let is_smaller = compacted.after_tokens() < compacted.before_tokens();
            assert!(is_smaller || compacted.usage().total().is_some());
        }
    }
}
