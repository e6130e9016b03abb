//! Finds the files under a place, in sorted order, as git would see them. It follows no symlink.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use handloop::CallContext;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    root::{Root, or_dot, shown},
    text,
};

/// Later ones win.
const IGNORE_FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];
const MAX_IGNORE_BYTES: u64 = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(crate) entries: Vec<Entry>,
    pub(crate) skipped: Skipped,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) place: PathBuf,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    /// A folder with nothing to show. Others are known by what is in them.
    EmptyFolder,
    Symlink,
    Special,
}

/// What a walk left out, so that an empty result can say so.
#[derive(Debug, Default)]
pub(crate) struct Skipped {
    pub(crate) ignored: Vec<String>,
    pub(crate) hidden: usize,
    pub(crate) unreadable: usize,
}

impl Skipped {
    /// Phrases for the model, one for each kind.
    pub(crate) fn phrases(&self) -> Vec<String> {
        const NAMED: usize = 5;
        let mut phrases = Vec::new();
        if !self.ignored.is_empty() {
            let named = self.ignored[..self.ignored.len().min(NAMED)].join(", ");
            let more = self.ignored.len().checked_sub(NAMED).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            phrases.push(format!("ignored paths, unless you name one ({named}{more})"));
        }
        phrases.extend((self.hidden > 0).then(|| format!("{} hidden", self.hidden)));
        phrases.extend((self.unreadable > 0).then(|| format!("{} unreadable", self.unreadable)));
        phrases
    }
}

/// A place that is named is walked even if it is ignored. The walk stops early on a cancel, and
/// soon after `limit` entries.
pub(crate) fn tree(root: &Root, start: &Path, limit: usize, context: &CallContext) -> Tree {
    let mut tree = Tree::default();
    if !root.is_dir(start) {
        tree.entries.push(Entry { place: start.into(), kind: Kind::File });
        return tree;
    }
    // Each set of rules, and how deep the folder that it belongs to is.
    let mut rules: Vec<_> = root.outer_ignores.iter().map(|it| (0, it.clone())).collect();
    let above: Vec<_> = start.ancestors().skip(1).collect();
    rules.extend(above.iter().rev().filter_map(|it| Some((0, inner_ignores(root, it)?))));
    if start.ancestors().any(|it| it.file_name().is_some() && is_ignored(root, &rules, it, true)) {
        rules.clear();
    }

    let mut pending = vec![(1, Entry { place: start.into(), kind: Kind::EmptyFolder })];
    while let Some((depth, entry)) = pending.pop() {
        if entry.kind != Kind::EmptyFolder {
            tree.entries.push(entry);
            continue;
        }
        if tree.entries.len() >= limit || context.is_cancelled() {
            break;
        }
        rules.retain(|(owner, _)| *owner < depth);
        let mut children = children(root, &entry.place, &mut tree.skipped);
        let is_marker = |it: &Entry| {
            [".git", ".gitignore", ".ignore"].iter().any(|name| it.place.ends_with(name))
        };
        if children.iter().any(is_marker) {
            rules.extend(inner_ignores(root, &entry.place).map(|it| (depth, it)));
        }
        children.retain(|child| {
            let is_dir = child.kind == Kind::EmptyFolder;
            if root.hides(&child.place, is_dir) {
                tree.skipped.hidden += 1;
            } else if is_ignored(root, &rules, &child.place, is_dir) {
                tree.skipped.ignored.push(shown(&child.place) + if is_dir { "/" } else { "" });
            } else {
                return true;
            }
            false
        });
        if children.is_empty() && entry.place != start {
            tree.entries.push(entry);
        }
        pending.extend(children.into_iter().rev().map(|child| (depth + 1, child)));
    }
    tree
}

fn children(root: &Root, folder: &Path, skipped: &mut Skipped) -> Vec<Entry> {
    let Ok(entries) = root.dir.read_dir(or_dot(folder)) else {
        skipped.unreadable += 1;
        return Vec::new();
    };
    let children = entries.flatten().map(|entry| {
        // Some file systems give no type with the name.
        let known = entry.file_type().ok().filter(|it| *it != cap_std::fs::FileType::unknown());
        let kind = match known.or_else(|| Some(entry.metadata().ok()?.file_type())) {
            Some(kind) if kind.is_file() => Kind::File,
            Some(kind) if kind.is_dir() => Kind::EmptyFolder,
            Some(kind) if kind.is_symlink() => Kind::Symlink,
            _ => Kind::Special,
        };
        Entry { place: folder.join(entry.file_name()), kind }
    });
    let mut children: Vec<_> = children.collect();
    children.sort_unstable_by(|a, b| a.place.as_os_str().cmp(b.place.as_os_str()));
    children
}

fn is_ignored(root: &Root, rules: &[(usize, Gitignore)], place: &Path, is_dir: bool) -> bool {
    if rules.is_empty() {
        return false;
    }
    let path = root.path.join(place);
    let verdicts =
        rules.iter().rev().filter(|(_, it)| path != it.path() && path.starts_with(it.path()));
    let mut verdicts = verdicts.map(|(_, it)| it.matched(&path, is_dir));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}

fn inner_ignores(root: &Root, folder: &Path) -> Option<Gitignore> {
    ignores(&root.path.join(folder), |name| Some(root.open_file(&folder.join(name)).ok()?.0))
}

/// The rules of the folders from the repository's top down to just above `root`.
pub(crate) fn outer_ignores(root: &Path) -> Vec<Gitignore> {
    let open = |path: PathBuf| path.is_file().then(|| std::fs::File::open(path).ok()).flatten();
    let folders = from_repository_top(root).into_iter().filter(|folder| *folder != root);
    folders.filter_map(|folder| ignores(folder, |name| open(folder.join(name)))).collect()
}

/// The folders from the repository's top down to `folder`; outside a repository, that one alone.
pub(crate) fn from_repository_top(folder: &Path) -> Vec<&Path> {
    let top = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let mut folders: Vec<_> = folder.ancestors().take(top + 1).collect();
    folders.reverse();
    folders
}

fn ignores<R: Read>(folder: &Path, open: impl Fn(&str) -> Option<R>) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for file in IGNORE_FILES.into_iter().filter_map(open) {
        let text = text::read_all(file.take(MAX_IGNORE_BYTES)).ok().flatten().unwrap_or_default();
        // Like git, pass over a line that is no pattern.
        text.lines().for_each(|line| _ = builder.add_line(None, line));
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}
