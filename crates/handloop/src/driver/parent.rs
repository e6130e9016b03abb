//! What a running call holds of the run that made it. A sub-agent needs all of it.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use futures::channel::{mpsc, oneshot};

use super::config::Config;
use crate::{
    events::{Event, Feed},
    journal::{Append, Journal, JournalError, JournalErrorKind, records_from},
    machine::{Allowance, Order},
    model::Meters,
    record::Record,
    tool::{Caller, ToolDefinition},
};

pub(crate) struct Parent {
    pub(crate) config: Arc<Config>,
    pub(crate) feed: Feed,
    pub(crate) meters: Meters,
    pub(crate) allowance: Allowance,
    /// There is room for one sub-agent in a call's records, so the first takes this.
    pub(crate) relay: Mutex<Option<Relay>>,
}

impl Caller for Parent {
    fn progress(&self, call_id: &str, text: &str) {
        self.feed.send(|| Event::Progress { call_id: call_id.into(), text: text.into() });
    }

    fn has_tool(&self, name: &str) -> bool {
        self.config.rules.offered.has_one_made_as(name)
    }

    fn deferred_tools(&self) -> &[ToolDefinition] {
        self.config.rules.deferred.definitions()
    }
}

/// A journal that hands its records to the parent's driver, and waits until that has stored them.
pub(crate) struct Relay {
    call: Arc<str>,
    earlier_records: Vec<Record>,
    sender: mpsc::UnboundedSender<Relayed>,
}

/// Records of the sub-agent that serves a call.
pub(super) struct Relayed {
    pub(super) call: Arc<str>,
    pub(super) records: Vec<Record>,
    pub(super) stored: oneshot::Sender<()>,
}

impl Relay {
    pub(super) fn new(order: &mut Order, sender: mpsc::UnboundedSender<Relayed>) -> Self {
        let earlier_records = mem::take(&mut order.earlier_records);
        Self { call: order.call.id.clone(), earlier_records, sender }
    }
}

#[async_trait]
impl Journal for Relay {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        Ok(records_from(&self.earlier_records, from))
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        let (stored, confirmation) = oneshot::channel();
        let relayed = Relayed { call: self.call.clone(), records: append.records.to_vec(), stored };
        if self.sender.unbounded_send(relayed).is_err() || confirmation.await.is_err() {
            return Err(JournalError::new(JournalErrorKind::Other, "the parent run has stopped"));
        }
        Ok(())
    }
}
