//! Remembers files as the model last saw them, so that it overwrites nothing that it has not.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A file that is changed is held in memory.
pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;
/// More lines of output than any model's window holds.
const MAX_PRINTED_LINES: usize = 200_000;
/// The numbers of all the lines that a file can have.
pub(crate) const ALL_LINES: Range<u64> = 1..u64::MAX;

#[derive(Debug, Default)]
pub(crate) struct Seen {
    /// Without writing tools, reads need not be remembered.
    is_needed: AtomicBool,
    files: Mutex<HashMap<PathBuf, Sight>>,
    /// Hashes of the lines that the tools have returned, numbers and all.
    printed: Mutex<HashSet<u64>>,
    hasher: RandomState,
    changing: Mutex<()>,
}

/// What the model has seen of one file.
#[derive(Debug, Default)]
struct Sight {
    /// A hash of the content, since a file's time and size can both stay the same.
    hash: u64,
    /// The numbers of the lines that were shown whole, by their starts.
    lines: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    Unread,
    /// It is as it was when a part of it was shown.
    Partial {
        first_unseen_line: u64,
    },
    Current,
    Stale,
}

impl Seen {
    pub(crate) fn enable(&self) {
        self.is_needed.store(true, Relaxed);
    }

    pub(crate) fn is_needed(&self) -> bool {
        self.is_needed.load(Relaxed)
    }

    /// A hash of the file, unless it is too large to be changed.
    pub(crate) fn snapshot(&self, file: impl Read, size: u64) -> Option<u64> {
        if size > MAX_FILE_BYTES {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(2 * MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(self.hash(&bytes))
    }

    pub(crate) fn hash(&self, bytes: &[u8]) -> u64 {
        self.hasher.hash_one(bytes)
    }

    /// Notes that these lines of the file with this hash are known. A range that reaches the file's
    /// end has the end of [`ALL_LINES`].
    pub(crate) fn note(
        &self,
        place: &Path,
        hash: u64,
        lines: impl IntoIterator<Item = Range<u64>>,
    ) {
        let mut files = lock(&self.files);
        let sight = files.entry(place.into()).or_default();
        if sight.hash != hash {
            *sight = Sight { hash, lines: Vec::new() };
        }
        sight.lines.extend(lines);
        sight.lines.sort_unstable_by_key(|range| (range.start, range.end));
        sight.lines.dedup();
    }

    pub(crate) fn freshness(&self, place: &Path, bytes: &[u8]) -> Freshness {
        let hash = self.hash(bytes);
        let files = lock(&self.files);
        let Some(sight) = files.get(place) else { return Freshness::Unread };
        if sight.hash != hash {
            return Freshness::Stale;
        }
        let mut first_unseen_line = ALL_LINES.start;
        for range in &sight.lines {
            if range.start <= first_unseen_line {
                first_unseen_line = first_unseen_line.max(range.end);
            }
        }
        if first_unseen_line == ALL_LINES.end {
            return Freshness::Current;
        }
        Freshness::Partial { first_unseen_line }
    }

    pub(crate) fn note_printed(&self, output: &str) {
        if !self.is_needed() {
            return;
        }
        let mut printed = lock(&self.printed);
        if printed.len() > MAX_PRINTED_LINES {
            printed.clear();
        }
        printed.extend(output.lines().map(|line| self.hash(line.as_bytes())));
    }

    pub(crate) fn was_printed(&self, line: &str) -> bool {
        lock(&self.printed).contains(&self.hash(line.as_bytes()))
    }

    /// Runs that share a workspace change it one at a time.
    pub(crate) fn changing(&self) -> MutexGuard<'_, ()> {
        lock(&self.changing)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
