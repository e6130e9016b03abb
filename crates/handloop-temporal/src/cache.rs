//! The runs that a worker keeps between steps, so that it reads only their new records.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

/// Least recently used first. A run is taken out while it is stepped, so no two attempts share one.
pub(crate) struct Cache<T> {
    entries: Mutex<VecDeque<(String, T)>>,
    capacity: usize,
}

impl<T> Cache<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { entries: Mutex::default(), capacity }
    }

    pub(crate) fn take(&self, name: &str) -> Option<T> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let at = entries.iter().rposition(|(key, _)| key == name)?;
        entries.remove(at).map(|(_, value)| value)
    }

    pub(crate) fn put(&self, name: String, value: T) {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.push_back((name, value));
        let evicted = (entries.len() > self.capacity).then(|| entries.pop_front());
        // A long run takes a while to free.
        drop((entries, evicted));
    }
}
