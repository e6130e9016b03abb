//! Reads `.gitignore` and its like.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::text;

/// Later ones win.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const MAX_IGNORE_BYTES: u64 = 1 << 20;

/// The rules of the folders from the repository's top down to just above `root`.
pub(crate) fn above(root: &Path) -> Vec<Gitignore> {
    let open = |path: PathBuf| if path.is_file() { File::open(path).ok() } else { None };
    let folders = from_repository_top(root).into_iter().filter(|folder| *folder != root);
    folders.filter_map(|folder| of_folder(folder, |name| open(folder.join(name)))).collect()
}

/// The folders from the repository's top down to `folder`; outside a repository, that one alone.
pub(crate) fn from_repository_top(folder: &Path) -> Vec<&Path> {
    let top = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let mut folders: Vec<_> = folder.ancestors().take(top + 1).collect();
    folders.reverse();
    folders
}

/// The rules of one folder, if it has any. `open` opens a file there by its name.
pub(crate) fn of_folder<R: Read>(
    folder: &Path,
    open: impl Fn(&str) -> Option<R>,
) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for file in IGNORE_FILES.into_iter().filter_map(open) {
        let text = text::read_all(file.take(MAX_IGNORE_BYTES)).ok().flatten().unwrap_or_default();
        // Like git, pass over a line that is no pattern.
        for line in text.lines() {
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}
