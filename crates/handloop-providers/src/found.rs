//! Where a tool that a search found goes in a request. At the head, with the others, it would change
//! the start of the prompt and so lose the whole cache. Some models can get it at the search's result.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use handloop::{Request, ToolChoice, ToolDefinition, ToolResult};

use crate::{catalog::Note, target::Target};

/// The tools on offer that are introduced at a result, by their names.
#[derive(Default)]
pub(crate) struct Found<'a>(BTreeMap<&'a str, Introduction<'a>>);

struct Introduction<'a> {
    call_id: &'a str,
    tool: &'a ToolDefinition,
}

impl<'a> Found<'a> {
    /// A tool whose result is gone, as after a compaction, is not among them.
    pub(crate) fn in_request(target: &Target, request: Request<'a>) -> Self {
        let mut found = Self::default();
        if !can_defer(target, request) {
            return found;
        }
        for result in request.messages().iter().flat_map(|message| message.results()) {
            // Anthropic lets nothing stand beside the tools in a result.
            if !result.media().is_empty() {
                continue;
            }
            for name in result.found_tools() {
                if matches!(request.tool_choice(), ToolChoice::Tool(forced) if forced == name) {
                    continue;
                }
                if let Some(tool) = request.tools().iter().find(|tool| tool.name() == name) {
                    found.0.entry(name).or_insert(Introduction { call_id: result.call_id(), tool });
                }
            }
        }
        // The head cannot be left without a tool.
        if found.0.len() == request.tools().len() {
            found.0.clear();
        }
        found
    }

    pub(crate) fn has(&self, tool: &ToolDefinition) -> bool {
        self.0.contains_key(tool.name())
    }

    /// The tools that this result introduces.
    pub(crate) fn at(&self, result: &ToolResult) -> Vec<&'a ToolDefinition> {
        let introduced = self.0.values().filter(|found| found.call_id == result.call_id());
        introduced.map(|found| found.tool).collect()
    }

    /// It changes whenever a message that was encoded before might now be encoded otherwise.
    pub(crate) fn key(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for Introduction { call_id, tool } in self.0.values() {
            (call_id, tool.name(), tool.description(), tool.schema_text()).hash(&mut hasher);
        }
        hasher.finish()
    }
}

pub(crate) fn can_defer(target: &Target, request: Request<'_>) -> bool {
    let has_both = !request.deferred_tools().is_empty() && !request.tools().is_empty();
    has_both && target.facts.has(Note::FoundTools)
}
