//! What some calls changed, to be shown or taken back.

use std::{collections::BTreeSet, fmt, io, sync::Arc};

use tokio::sync::Mutex;

use super::store::{Direction, FileChange, Store};

/// What some calls did to a project's files. [`Checkpoints`](crate::Checkpoints) gives these.
///
/// Each method fails if git does, or if a file cannot be read or written.
#[derive(Clone, Debug)]
#[must_use]
pub struct Changes {
    store: Arc<Mutex<Store>>,
    /// The calls' idempotency keys, in order.
    keys: Vec<String>,
    is_only_tests: bool,
}

/// What an [undo](Changes::undo) or a [redo](Changes::redo) did. It displays as a sentence or two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    files: Vec<String>,
    left: Vec<String>,
}

impl Changes {
    pub(super) fn new(store: Arc<Mutex<Store>>, keys: Vec<String>) -> Self {
        Self { store, keys, is_only_tests: false }
    }

    /// Only the changes to tests: to files that are named as such, and to a file's own module of them.
    pub fn to_tests(self) -> Self {
        Self { is_only_tests: true, ..self }
    }

    /// The paths of the files whose changes stand.
    pub async fn paths(&self) -> io::Result<Vec<String>> {
        self.with_store(|changes, store| {
            let calls = changes.load(store)?;
            let standing = changes.select(store, &calls, Direction::Back)?;
            let paths = BTreeSet::from_iter(standing.iter().map(|change| change.path.clone()));
            Ok(Vec::from_iter(paths))
        })
        .await
    }

    /// The changes that stand, as one patch in git's format. It is empty if there are none.
    pub async fn diff(&self) -> io::Result<String> {
        self.with_store(|changes, store| {
            store.diff(&changes.select(store, &changes.load(store)?, Direction::Back)?)
        })
        .await
    }

    /// The changes that have been undone, as a patch for each call.
    pub async fn undone_diffs(&self) -> io::Result<Vec<String>> {
        self.with_store(|changes, store| {
            let mut diffs = Vec::new();
            for call in changes.load(store)? {
                let undone: Vec<_> =
                    call.iter().filter(|change| change.undone_by.is_some()).collect();
                if !undone.is_empty() {
                    diffs.push(store.diff(&undone)?);
                }
            }
            Ok(diffs)
        })
        .await
    }

    /// Takes the changes back. What a person has changed since stays: a file in which they changed the
    /// same lines is [left](Restored::left) as it is.
    pub async fn undo(&self) -> io::Result<Restored> {
        self.with_store(|changes, store| changes.restore(store, Direction::Back)).await
    }

    /// Makes the changes again that the latest undo took back, with the same care.
    pub async fn redo(&self) -> io::Result<Restored> {
        self.with_store(|changes, store| changes.restore(store, Direction::Forward)).await
    }

    fn restore(&self, store: &Store, direction: Direction) -> io::Result<Restored> {
        let mut calls = self.load(store)?;
        let restored = store.restore(&self.select(store, &calls, direction)?, direction)?;
        let latest = latest_undo(&calls);
        let (from, to) = match direction {
            Direction::Back => (None, Some(latest.map_or(1, |latest| latest.saturating_add(1)))),
            Direction::Forward => (latest, None),
        };
        let done: BTreeSet<_> = restored.done.iter().collect();
        for (key, call) in self.keys.iter().zip(&mut calls) {
            for change in call.iter_mut() {
                if change.undone_by == from && done.contains(&change.path) {
                    change.undone_by = to;
                }
            }
            if !call.is_empty() {
                store.save(key, call)?;
            }
        }
        Ok(Restored { files: restored.done, left: restored.left })
    }

    fn load(&self, store: &Store) -> io::Result<Vec<Vec<FileChange>>> {
        self.keys.iter().map(|key| store.load(key)).collect()
    }

    /// The changes that can go in this direction.
    fn select<'a>(
        &self,
        store: &Store,
        calls: &'a [Vec<FileChange>],
        direction: Direction,
    ) -> io::Result<Vec<&'a FileChange>> {
        let latest = latest_undo(calls);
        let can_go = |change: &&FileChange| match direction {
            Direction::Back => change.undone_by.is_none(),
            Direction::Forward => latest.is_some() && change.undone_by == latest,
        };
        let mut selected: Vec<_> = calls.iter().flatten().filter(can_go).collect();
        if self.is_only_tests {
            let mut tests = BTreeSet::new();
            for change in &selected {
                if store.is_to_tests(change)? {
                    tests.insert(&change.path);
                }
            }
            selected.retain(|change| tests.contains(&change.path));
        }
        Ok(selected)
    }

    async fn with_store<T: Send + 'static>(
        &self,
        work: fn(&Self, &Store) -> io::Result<T>,
    ) -> io::Result<T> {
        let (changes, store) = (self.clone(), self.store.clone().lock_owned().await);
        tokio::task::spawn_blocking(move || work(&changes, &store)).await?
    }
}

fn latest_undo(calls: &[Vec<FileChange>]) -> Option<u32> {
    calls.iter().flatten().filter_map(|change| change.undone_by).max()
}

impl Restored {
    /// The paths of the files that were restored.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// The paths of the files that were not, because a person has changed the same lines since, or because a
    /// command moved them in from where nothing is stored.
    pub fn left(&self) -> &[String] {
        &self.left
    }
}

impl fmt::Display for Restored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: usize = 20;
        let list = |paths: &[String]| match paths.split_at_checked(NAMED) {
            Some((named, [_, more @ ..])) => {
                format!("{} and {} more", named.join(", "), more.len() + 1)
            }
            _ => paths.join(", "),
        };
        if self.files.is_empty() {
            write!(f, "No file was restored.")?;
        } else {
            write!(f, "Restored {}.", list(&self.files))?;
        }
        if !self.left.is_empty() {
            write!(f, " Left alone, so that no one's work is lost: {}.", list(&self.left))?;
        }
        Ok(())
    }
}
