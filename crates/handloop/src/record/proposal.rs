use serde::{Deserialize, Serialize};

use super::share::Share;
use crate::message::{ToolCall, ToolResult};

/// Calls that the host asked for, in a [first look](crate::LoopBuilder::first_look) or for a
/// [check](crate::Verdict::Call).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub(crate) calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refusals: Vec<ToolResult>,
    pub(crate) output_share: Share,
    /// What the checks have made of the answer so far, if they have changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rewritten: Option<String>,
    /// Which of them did, by their place among the checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) rewriters: Vec<usize>,
}

impl Proposal {
    /// The calls, with their ids.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }
}
