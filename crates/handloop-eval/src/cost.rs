//! What each tool costs, beside what it does.

use std::fmt;

use handloop::{Origin, Record, Run, Status, ToolDefinition};

use handloop_text::inert_line;

/// One tool's cost and use. Its `Display` is a line for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCost {
    /// The tool's name.
    pub name: String,
    /// [About how many tokens](ToolDefinition::estimated_tokens) its definition adds to every request.
    pub tokens: u64,
    /// How often it was called.
    pub calls: u64,
    /// How many of those calls failed.
    pub failed: u64,
    /// How many had their name or arguments repaired.
    pub repaired: u64,
    /// How many were rescued from text.
    pub rescued: u64,
}

/// Each tool's cost, and its use in `runs`. A tool that is never called is paid for all the same.
pub fn tool_costs<'a>(
    tools: impl IntoIterator<Item = &'a ToolDefinition>,
    runs: impl IntoIterator<Item = &'a Run>,
) -> Vec<ToolCost> {
    let records: Vec<_> = runs.into_iter().flat_map(Run::records).collect();
    let cost = |tool: &ToolDefinition| {
        let (name, tokens) = (tool.name(), tool.estimated_tokens());
        let mut cost =
            ToolCost { name: name.into(), tokens, calls: 0, failed: 0, repaired: 0, rescued: 0 };
        for record in &records {
            match record {
                Record::Replied(reply) => {
                    for call in reply.message().calls().filter(|call| call.name() == name) {
                        cost.calls += 1;
                        cost.repaired += u64::from(call.origin() == Origin::Repaired);
                        cost.rescued += u64::from(call.origin() == Origin::Rescued);
                    }
                }
                Record::Finished { result, .. } if result.name() == name => {
                    cost.failed += u64::from(result.status() == Status::Failed);
                }
                _ => {}
            }
        }
        cost
    };
    tools.into_iter().map(cost).collect()
}

impl fmt::Display for ToolCost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, tokens, calls, failed, repaired, rescued } = self;
        write!(f, "{}: about {tokens} tokens a request; ", inert_line(name))?;
        write!(f, "{calls} calls, {failed} failed, {repaired} repaired, {rescued} rescued")
    }
}
