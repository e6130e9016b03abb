//! Errors from elsewhere.

use std::{error::Error, fmt, panic::AssertUnwindSafe, sync::Arc};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

/// Someone else's error, inside a value that can be cloned and compared. It equals only its clones.
// It is never changed, so no panic can leave it half changed.
#[derive(Clone)]
pub(crate) struct Cause(Arc<AssertUnwindSafe<BoxError>>);

impl Cause {
    pub(crate) fn new(error: impl Into<BoxError>) -> Self {
        Self(Arc::new(AssertUnwindSafe(error.into())))
    }

    pub(crate) fn get(&self) -> &(dyn Error + 'static) {
        &*self.0.0
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Cause {}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.get(), f)
    }
}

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
