//! Where a model comes from and is kept, as the host set it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use crate::progress::Progress;

/// The commits at which these models were measured. A later one could change or break them.
const PINNED: [(&str, &str); 2] = [
    ("HuggingFaceTB/SmolLM3-3B", "fcdab600285a1a9288ed2b08a38e2499bb9cca79"),
    ("ibm-granite/granite-3.3-2b-instruct", "707f574c62054322f6b5b04b6d075f0a8f05e0f0"),
];

pub(crate) struct Files {
    pub(crate) source: String,
    pub(crate) revision: Option<String>,
    pub(crate) stall_timeout: Option<Duration>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) hub_url: Option<String>,
    pub(crate) on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

impl Files {
    /// The revision that the host chose, or else the one that we pin.
    pub(super) fn revision(&self) -> Option<&str> {
        let pinned = PINNED.iter().find(|(source, _)| *source == self.source);
        self.revision.as_deref().or(pinned.map(|(_, commit)| *commit))
    }
}
