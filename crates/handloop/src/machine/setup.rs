//! How a run's records have changed what serves it.

use std::collections::BTreeMap;

use crate::{parse::AnswerType, tool::Change};

#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    /// The agent that has the conversation, unless that is the loop itself.
    pub(crate) agent: Option<String>,
    /// Whether a tool is on offer, for each that a change has named.
    pub(crate) offers: BTreeMap<String, bool>,
    /// The type of this turn's answer, if it has one of its own.
    pub(crate) answer: Option<AnswerType>,
}

impl Setup {
    /// Whether the loop serves the run just as it was built.
    pub(crate) fn is_usual(&self) -> bool {
        self.agent.is_none() && self.offers.is_empty() && self.answer.is_none()
    }

    pub(super) fn change(&mut self, change: Change) {
        match change {
            Change::Offer(tool) => {
                self.offers.insert(tool, true);
            }
            Change::Withdraw(tool) => {
                self.offers.insert(tool, false);
            }
            Change::HandTo(agent) => self.agent = Some(agent),
            Change::HandBack => self.agent = None,
        }
    }
}
