//! Finds the files under a place, in sorted order, as git would see them. It follows no symlink.

use std::path::{Path, PathBuf};

use handloop::CallContext;
use ignore::gitignore::Gitignore;

use crate::{
    ignores,
    root::{Root, or_dot, shown},
};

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
    /// The places of what is ignored or unreadable.
    pub(crate) places: Vec<PathBuf>,
}

impl Skipped {
    /// Phrases for the model, one for each kind.
    pub(crate) fn phrases(&self) -> Vec<String> {
        const NAMED: usize = 5;
        let mut phrases = Vec::new();
        if !self.ignored.is_empty() {
            let named = self.ignored[..self.ignored.len().min(NAMED)].join(", ");
            let more = match self.ignored.len().saturating_sub(NAMED) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            phrases.push(format!("ignored paths, unless you name one ({named}{more})"));
        }
        if self.hidden > 0 {
            phrases.push(format!("{} hidden", self.hidden));
        }
        if self.unreadable > 0 {
            phrases.push(format!("{} unreadable", self.unreadable));
        }
        phrases
    }
}

/// One folder's ignore rules, and how deep in the walk that folder is.
struct Rules {
    depth: usize,
    patterns: Gitignore,
}

/// A place that is named is walked even if it is ignored. The walk stops early on a cancel, and
/// soon after `limit` entries.
pub(crate) fn tree(root: &Root, start: &Path, limit: usize, context: &CallContext) -> Tree {
    let mut tree = Tree::default();
    if !root.is_dir(start) {
        tree.entries.push(Entry { place: start.into(), kind: Kind::File });
        return tree;
    }
    let mut rules = rules_above(root, start);
    let mut pending = vec![(1, Entry { place: start.into(), kind: Kind::EmptyFolder })];
    while let Some((depth, entry)) = pending.pop() {
        if entry.kind != Kind::EmptyFolder {
            tree.entries.push(entry);
            continue;
        }
        if tree.entries.len() >= limit || context.is_cancelled() {
            break;
        }
        rules.retain(|rules| rules.depth < depth);
        let mut children = children(root, &entry.place, &mut tree.skipped);
        let is_marker = |child: &Entry| {
            [".git", ".gitignore", ".ignore"].iter().any(|name| child.place.ends_with(name))
        };
        if children.iter().any(is_marker)
            && let Some(patterns) = patterns_in(root, &entry.place)
        {
            rules.push(Rules { depth, patterns });
        }
        children.retain(|child| {
            let is_dir = child.kind == Kind::EmptyFolder;
            if root.hides(&child.place, is_dir) {
                tree.skipped.hidden += 1;
            } else if is_ignored(root, &rules, &child.place, is_dir) {
                tree.skipped.ignored.push(shown(&child.place) + if is_dir { "/" } else { "" });
                tree.skipped.places.push(child.place.clone());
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

/// All of the project's regular files.
pub(crate) fn files(root: &Root, context: &CallContext) -> Vec<PathBuf> {
    let entries = tree(root, Path::new(""), usize::MAX, context).entries.into_iter();
    entries.filter(|entry| entry.kind == Kind::File).map(|entry| entry.place).collect()
}

/// The rules that hold where a walk starts. There are none if they ignore that very place.
fn rules_above(root: &Root, start: &Path) -> Vec<Rules> {
    let mut all = root.outer_ignores.clone();
    let folders: Vec<_> = start.ancestors().skip(1).collect();
    all.extend(folders.iter().rev().filter_map(|folder| patterns_in(root, folder)));
    let rules: Vec<_> = all.into_iter().map(|patterns| Rules { depth: 0, patterns }).collect();
    let mut parts = start.ancestors().filter(|part| part.file_name().is_some());
    if parts.any(|part| is_ignored(root, &rules, part, true)) {
        return Vec::new();
    }
    rules
}

fn children(root: &Root, folder: &Path, skipped: &mut Skipped) -> Vec<Entry> {
    let Ok(entries) = root.dir.read_dir(or_dot(folder)) else {
        skipped.unreadable += 1;
        skipped.places.push(folder.into());
        return Vec::new();
    };
    let children = entries.flatten().map(|entry| {
        // Some file systems give no type with the name.
        let known = entry.file_type().ok().filter(|kind| *kind != cap_std::fs::FileType::unknown());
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

/// The innermost rules that say anything about the place decide.
fn is_ignored(root: &Root, rules: &[Rules], place: &Path, is_dir: bool) -> bool {
    if rules.is_empty() {
        return false;
    }
    let path = root.path.join(place);
    for Rules { patterns, .. } in rules.iter().rev() {
        if path != patterns.path() && path.starts_with(patterns.path()) {
            let verdict = patterns.matched(&path, is_dir);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
    }
    false
}

fn patterns_in(root: &Root, folder: &Path) -> Option<Gitignore> {
    let open = |name: &str| root.open_file(&folder.join(name)).ok().map(|(file, _)| file);
    ignores::of_folder(&root.path.join(folder), open)
}
