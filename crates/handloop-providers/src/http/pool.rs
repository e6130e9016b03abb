//! Connections that wait for their next request.

use std::{
    collections::VecDeque,
    sync::Mutex,
    time::{Duration, Instant},
};

use super::{connection::Connection, lock};

/// A router may have dropped an older one without a word.
const MAX_IDLE: Duration = Duration::from_secs(90);

/// Each with the time when it came back, the oldest first.
#[derive(Default)]
pub(super) struct Pool(Mutex<VecDeque<(Box<Connection>, Instant)>>);

impl Pool {
    pub(super) fn take(&self) -> Option<Box<Connection>> {
        let latest = || {
            let mut idle = lock(&self.0);
            while idle.pop_front_if(|(_, since)| since.elapsed() > MAX_IDLE).is_some() {}
            Some(idle.pop_back()?.0)
        };
        std::iter::from_fn(latest).find_map(|mut it| it.is_ready().then_some(it))
    }

    pub(super) fn give_back(&self, mut connection: Box<Connection>) {
        if connection.is_ready() {
            lock(&self.0).push_back((connection, Instant::now()));
        }
    }
}
