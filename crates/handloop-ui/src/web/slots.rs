//! The conversations that this process is busy with.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use handloop::RunHandle;
use tokio::sync::watch;

use super::log::Log;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) owner: String,
    pub(super) id: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Slots(Arc<Mutex<HashMap<Key, Weak<Slot>>>>);

/// It exists while a request or a turn holds it.
#[derive(Debug)]
pub(super) struct Slot {
    key: Key,
    slots: Slots,
    /// Whoever opens the journal holds this lock, so that our own requests never conflict there.
    pub(super) running: tokio::sync::Mutex<Option<Running>>,
}

#[derive(Clone, Debug)]
pub(super) struct Running {
    pub(super) log: watch::Receiver<Log>,
    pub(super) handle: RunHandle,
}

impl Slots {
    pub(super) fn get(&self, key: Key) -> Arc<Slot> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = slots.get(&key).and_then(Weak::upgrade) {
            return slot;
        }
        let slot = Arc::new(Slot { key: key.clone(), slots: self.clone(), running: None.into() });
        slots.insert(key, Arc::downgrade(&slot));
        slot
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut slots = self.slots.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A new slot may have taken this one's place already.
        if slots.get(&self.key).is_some_and(|slot| slot.strong_count() == 0) {
            slots.remove(&self.key);
        }
    }
}
