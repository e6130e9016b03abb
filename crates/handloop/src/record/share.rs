use serde::{Deserialize, Serialize};

/// What each call of one step may return, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Share {
    /// The limit for a tool with no budget of its own.
    pub(crate) usual: usize,
    /// The limit for any tool.
    pub(crate) most: usize,
}

impl Share {
    /// The limit for a tool, given the budget that it asks for.
    pub(crate) fn bytes(self, own_budget: Option<usize>) -> usize {
        own_budget.unwrap_or(self.usual).min(self.most)
    }
}
