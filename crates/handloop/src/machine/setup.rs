//! How a run's records have changed what serves it.

use std::collections::BTreeMap;

use crate::parse::AnswerType;

#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    /// The agent that has the conversation, unless that is the loop itself.
    pub(crate) agent: Option<String>,
    /// For each tool that a change has named, what the latest said.
    pub(super) offers: BTreeMap<String, Offering>,
    /// The type of this turn's answer, if it has one of its own.
    pub(super) answer: Option<AnswerType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Offering {
    Withdrawn,
    /// With how many calls the run had made when it was last offered or called.
    Offered(u64),
}

impl Setup {
    /// Whether the loop serves the run just as it was built.
    pub(crate) fn is_usual(&self) -> bool {
        self.agent.is_none() && self.offers.is_empty() && self.answer.is_none()
    }

    pub(super) fn has_withdrawn(&self, tool: &str) -> bool {
        self.offers.get(tool) == Some(&Offering::Withdrawn)
    }
}
