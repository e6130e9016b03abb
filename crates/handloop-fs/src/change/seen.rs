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
    pub(crate) fn note_read(&self, root: &Root, place: &Path) {
        let file = self.is_needed.load(Relaxed).then(|| root.open_file(place).ok()).flatten();
        if let Some((file, 0..=MAX_FILE_BYTES)) = file {
            let mut bytes = Vec::new();
            if file.take(2 * MAX_FILE_BYTES).read_to_end(&mut bytes).is_ok() {
                self.note(place, &bytes);
            }
        }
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
