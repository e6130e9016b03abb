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

use super::MAX_FILE_BYTES;
use crate::root::Root;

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
pub(super) enum Freshness {
    Unread,
    Current,
    Stale,
}

impl Seen {
    pub(crate) fn enable(&self) {
        self.is_needed.store(true, Relaxed);
    }

    /// Call this before reading, so that a change in between makes the file stale and not fresh.
    pub(crate) fn snapshot(&self, root: &Root, place: &Path) -> Option<u64> {
        let (file, size) = self.is_needed.load(Relaxed).then(|| root.open_file(place).ok())??;
        let mut bytes = Vec::new();
        (size <= MAX_FILE_BYTES)
            .then(|| file.take(2 * MAX_FILE_BYTES).read_to_end(&mut bytes).ok())??;
        Some(self.hasher.hash_one(bytes.as_slice()))
    }

    pub(crate) fn note_read(&self, place: &Path, snapshot: Option<u64>) {
        lock(&self.hashes).extend(snapshot.map(|hash| (place.into(), hash)));
    }

    pub(super) fn note(&self, place: &Path, bytes: &[u8]) {
        lock(&self.hashes).insert(place.into(), self.hasher.hash_one(bytes));
    }

    pub(super) fn freshness(&self, place: &Path, bytes: &[u8]) -> Freshness {
        let known = lock(&self.hashes).get(place).copied();
        match known {
            None => Freshness::Unread,
            Some(hash) if hash == self.hasher.hash_one(bytes) => Freshness::Current,
            Some(_) => Freshness::Stale,
        }
    }

    /// Runs that share a workspace change it one at a time.
    pub(super) fn changing(&self) -> MutexGuard<'_, ()> {
        lock(&self.changing)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
