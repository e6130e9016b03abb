//! Remembers files as the model last saw them, so that it overwrites nothing that it has not.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::Read,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A file that is changed is held in memory.
pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub(crate) struct Seen {
    /// Without writing tools, reads need not be remembered.
    is_needed: AtomicBool,
    /// Hashes of content, since a file's time and size can both stay the same.
    hashes: Mutex<HashMap<PathBuf, u64>>,
    hasher: RandomState,
    changing: Mutex<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    Unread,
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
        Some(self.hasher.hash_one(bytes.as_slice()))
    }

    pub(crate) fn note_read(&self, place: &Path, snapshot: u64) {
        lock(&self.hashes).insert(place.into(), snapshot);
    }

    pub(crate) fn note(&self, place: &Path, bytes: &[u8]) {
        lock(&self.hashes).insert(place.into(), self.hasher.hash_one(bytes));
    }

    pub(crate) fn freshness(&self, place: &Path, bytes: &[u8]) -> Freshness {
        let known = lock(&self.hashes).get(place).copied();
        match known {
            None => Freshness::Unread,
            Some(hash) if hash == self.hasher.hash_one(bytes) => Freshness::Current,
            Some(_) => Freshness::Stale,
        }
    }

    /// Runs that share a workspace change it one at a time.
    pub(crate) fn changing(&self) -> MutexGuard<'_, ()> {
        lock(&self.changing)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
