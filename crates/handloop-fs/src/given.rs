//! Which reading tools the host has given the model. No tool shows what only a missing one would.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use handloop::CallContext;

/// The names of the tools that have been taken from a workspace.
#[derive(Debug, Default)]
pub(crate) struct Given(Mutex<BTreeSet<&'static str>>);

/// What a tool can show besides its own result, to help a model that has missed.
#[derive(Clone, Copy)]
pub(crate) enum Extra {
    /// The paths of other files.
    Paths,
    /// Lines of the file that the call names.
    OwnLines,
    /// Lines of any file.
    OtherLines,
}

impl Given {
    pub(crate) fn add(&self, tool: &'static str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(tool);
    }

    /// One workspace can serve several loops, so the calling loop must have the tool too.
    pub(crate) fn allows(&self, extra: Extra, context: &CallContext) -> bool {
        let tools: &[&str] = match extra {
            Extra::Paths => &["search_files", "find_passages", "list_files"],
            Extra::OwnLines => &["search_files", "find_passages", "read_file"],
            Extra::OtherLines => &["search_files", "find_passages"],
        };
        let taken = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tools.iter().any(|tool| taken.contains(tool) && !context.lacks_tool(tool))
    }
}
