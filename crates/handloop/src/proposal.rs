use serde::{Deserialize, Serialize};

use crate::{Origin, Reply, ToolCall, ToolResult, output::Share};

/// Calls that the host asked for, in a [first look](crate::LoopBuilder::first_look) or for a
/// [check](crate::Verdict::Call).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub(crate) calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refusals: Vec<ToolResult>,
    pub(crate) output_share: Share,
}

impl Proposal {
    /// The calls, with their ids.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// The host's calls are read as a model's would be, so that the same limits hold for them.
    pub(crate) fn read_as(reply: Reply) -> Self {
        let calls = reply.message.calls();
        let calls = calls.map(|call| ToolCall { origin: Origin::Host, ..call.clone() }).collect();
        Self { calls, refusals: reply.refusals, output_share: reply.output_share }
    }
}
