//! Asking the host: which calls to make before the first step, and whether an answer may stand.

use super::{Clock, Loop};
use crate::{
    Answer, Model, Proposal, Record, Response, Run, ToolCall, ToolChoice, Verdict,
    reading::{self, Offer},
};

impl Loop {
    pub(super) fn look(&self, run: &Run, index: usize) -> Record {
        let calls = self.config.first_looks.get(index).map(|look| look(run));
        self.propose(run, calls.unwrap_or_default())
    }

    /// The first check that does not accept the answer decides.
    pub(super) async fn check(&self, run: &Run, text: &str, clock: &Clock) -> Record {
        let answer = Answer { text, run, tools: &self.config.rules.tools };
        for check in &self.config.checks {
            match check.check(&answer).await {
                Verdict::Accept => {}
                Verdict::Call(call) => return self.propose(run, vec![call]),
                Verdict::Reject(reason) => {
                    return Record::Checked { objection: Some(reason), at_us: clock.now() };
                }
            }
        }
        Record::Checked { objection: None, at_us: clock.now() }
    }

    fn propose(&self, run: &Run, calls: Vec<ToolCall>) -> Record {
        let rules = &self.config.rules;
        let offer = Offer {
            rules,
            machine: &run.machine,
            tools: &rules.tools,
            choice: &ToolChoice::Auto,
            model: &self.config.model.info(),
        };
        Record::Proposed(Proposal::read_as(reading::read(Response::new(calls), &offer)))
    }
}
