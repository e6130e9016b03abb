//! The `glob` argument.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use handloop::ToolError;

use crate::page::excerpt;

pub(crate) struct Filter {
    matcher: GlobMatcher,
    excludes: bool,
    pub(crate) written: String,
}

impl Filter {
    /// A glob matches the end of a path, in any letter case, so `*.rs` and `src/*.rs` both work
    /// from any folder. One that matches everything is none.
    pub(crate) fn new(glob: Option<&str>) -> Result<Option<Self>, ToolError> {
        let written = glob.unwrap_or_default().trim();
        if written.len() > 1000 {
            return Err(ToolError::new(
                "The glob is over 1000 bytes. Write a short one, like `*.py`.",
            ));
        }
        if matches!(written, "" | "*" | "**" | "**/*") {
            return Ok(None);
        }
        let bare = written.trim_start_matches('!').trim_start_matches("./").trim_start_matches('/');
        let pattern = format!("**/{bare}{}", if bare.ends_with('/') { "**" } else { "" });
        let glob =
            GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build();
        let glob = glob.map_err(|error| {
            let (glob, why) = (excerpt(written), error.kind());
            ToolError::new(format!("`{glob}` is not a valid glob: {why}. Write one like `*.py` or `src/**/*.{{js,ts}}`, or leave it out."))
        })?;
        let (matcher, excludes) = (glob.compile_matcher(), written.starts_with('!'));
        Ok(Some(Self { matcher, excludes, written: excerpt(written) }))
    }

    pub(crate) fn keeps(&self, place: &Path) -> bool {
        self.matcher.is_match(place) != self.excludes
    }
}
