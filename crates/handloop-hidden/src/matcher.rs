use std::{
    io,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// A [`Hidden`](crate::Hidden) list for one folder. It takes paths that are relative to that.
#[derive(Clone, Debug)]
pub struct Matcher {
    patterns: Gitignore,
    paths: Vec<PathBuf>,
}

impl Matcher {
    pub(crate) fn new(patterns: &[String], paths: Vec<PathBuf>) -> io::Result<Self> {
        let malformed = |error| io::Error::new(io::ErrorKind::InvalidInput, error);
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(true).map_err(malformed)?.allow_unclosed_class(false);
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(malformed)?;
        }
        Ok(Self { patterns: builder.build().map_err(malformed)?, paths })
    }

    /// Whether the path, or a folder above it, is hidden.
    pub fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let mut parts = path.ancestors().filter(|part| part.file_name().is_some());
        parts.any(|part| self.hides_entry(part, is_folder || part != path))
    }

    /// Whether the path itself is hidden, for a walk that has checked the folders above it.
    pub fn hides_entry(&self, path: &Path, is_folder: bool) -> bool {
        self.patterns.matched(path, is_folder).is_ignore()
            || self.paths.iter().any(|hidden| hidden == path)
    }
}
