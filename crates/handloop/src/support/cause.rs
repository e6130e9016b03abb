//! Errors from elsewhere.

use std::error::Error;

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

/// An error and its sources on one line.
pub(crate) fn with_sources(error: &dyn Error) -> String {
    let mut line = error.to_string();
    for source in std::iter::successors(error.source(), |error| (*error).source()) {
        let source = source.to_string();
        if !line.contains(&source) {
            line = format!("{line}: {source}");
        }
    }
    line
}
