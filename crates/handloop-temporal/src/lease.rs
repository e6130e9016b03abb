//! Keeps a worker that Temporal has given up on from starting a call.
//!
//! The journal alone would stop it only once its successor has appended. So before a call's start
//! is stored, the worker asks Temporal whether the step is still its own.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use handloop::{Append, Journal, JournalError, JournalErrorKind, Record, async_trait};
use temporalio_client::{ActivityIdentifier, RpcOptions};
use temporalio_sdk::activities::ActivityContext;

/// Half of the shortest heartbeat timeout.
const SURELY_HELD: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

/// One attempt at one step.
#[derive(Clone)]
pub(crate) struct Lease {
    client: temporalio_client::Client,
    token: Vec<u8>,
}

/// What the workflow wants of a step that is still ours.
#[derive(Clone, Copy)]
pub(crate) enum Renewed {
    ToGoOn,
    ToCancel,
}

impl Lease {
    pub(crate) fn new(client: &temporalio_client::Client, activity: &ActivityContext) -> Self {
        Self { client: client.clone(), token: activity.info().task_token.clone() }
    }

    /// Fails if the lease may have ended.
    pub(crate) async fn renew(self) -> Result<Renewed, JournalError> {
        let activity = ActivityIdentifier::from_task_token(self.token.into());
        let activity = self.client.get_async_activity_handle(activity);
        let lost = |why| {
            JournalError::new(
                JournalErrorKind::Other,
                format!("Temporal did not confirm this step: {why}"),
            )
        };
        match tokio::time::timeout(PATIENCE, activity.heartbeat(None::<()>, RpcOptions::default()))
            .await
        {
            Ok(Ok(response)) if response.cancel_requested => Ok(Renewed::ToCancel),
            Ok(Ok(_)) => Ok(Renewed::ToGoOn),
            Ok(Err(why)) => Err(lost(why.to_string())),
            Err(why) => Err(lost(why.to_string())),
        }
    }
}

/// A journal in which a call can start only under a lease.
pub(crate) struct Leased {
    journal: Arc<dyn Journal>,
    lease: Mutex<Lease>,
}

impl Leased {
    pub(crate) fn new(journal: Arc<dyn Journal>, lease: Lease) -> Self {
        Self { journal, lease: lease.into() }
    }

    pub(crate) fn hold(&self, lease: Lease) {
        *self.lease.lock().unwrap_or_else(PoisonError::into_inner) = lease;
    }
}

#[async_trait]
impl Journal for Leased {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        self.journal.read(from).await
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        if !append.records().iter().any(starts_call) {
            return self.journal.append(append).await;
        }
        let lease = self.lease.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let confirm = async || match lease.clone().renew().await? {
            Renewed::ToCancel => {
                Err(JournalError::new(JournalErrorKind::Other, "the step has been cancelled"))
            }
            Renewed::ToGoOn => Ok(()),
        };
        let asked = Instant::now();
        confirm().await?;
        self.journal.append(append).await?;
        // After a stall, the host may already have been asked about this call.
        if asked.elapsed() > SURELY_HELD { confirm().await } else { Ok(()) }
    }
}

/// As a run's last record, this says that a call's start could not be stored.
pub(crate) fn withdraws_call(record: &Record) -> bool {
    match record {
        Record::Nested { record, .. } => withdraws_call(record),
        record => matches!(record, Record::Allowed { .. }),
    }
}

fn starts_call(record: &Record) -> bool {
    match record {
        Record::Nested { record, .. } => starts_call(record),
        record => matches!(record, Record::Started { .. }),
    }
}
