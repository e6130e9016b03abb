//! A task queue of a test's own, and worker processes for it.

use std::{
    env,
    process::{Child, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use handloop::{Append, Journal, JournalError, Record, Run, async_trait};
use handloop_postgres::{Postgres, PostgresJournal};
use handloop_temporal::{Client, Worker};
use tempfile::TempDir;
use temporalio_client::{ClientOptions, Connection, ConnectionOptions, Url};

use crate::agent::{Ledger, Opening, agent};

const FOLDER: &str = "HANDLOOP_TEST_WORKER";
const ADDRESS: &str = "HANDLOOP_TEST_TEMPORAL";

/// Killed with SIGKILL when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("kill").args([name, &self.0.id().to_string()]).status().unwrap().success()
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Fleet {
    pub client: Client,
    pub ledger: Ledger,
    test: &'static str,
    address: String,
    _folder: Arc<TempDir>,
}

/// Runs a test within a deadline. `test` is its name, since its workers are this program again,
/// running that test only as far as here.
pub async fn with_fleet(test: &'static str, body: impl AsyncFnOnce(Fleet)) {
    let address = env::var(ADDRESS).expect("HANDLOOP_TEST_TEMPORAL is set");
    if let Some(folder) = env::var_os(FOLDER) {
        return work(&address, Ledger(folder.into())).await;
    }
    let folder = Arc::new(tempfile::tempdir().unwrap());
    let ledger = Ledger(folder.path().into());
    let client = connect(&address, &ledger, false).await;
    let fleet = Fleet { client, ledger, test, address, _folder: folder };
    tokio::time::timeout(Duration::from_secs(600), body(fleet)).await.expect("the test ends");
}

impl Fleet {
    pub fn worker(&self) -> Process {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([self.test, "--exact", "--ignored", "--nocapture"]).stdout(Stdio::null());
        Process(command.env(FOLDER, &self.ledger.0).env(ADDRESS, &self.address).spawn().unwrap())
    }

    /// The same queue on another server.
    pub async fn moved_to(&self, address: String) -> Self {
        let client = connect(&address, &self.ledger, false).await;
        let (ledger, _folder) = (self.ledger.clone(), self._folder.clone());
        Self { client, ledger, test: self.test, address, _folder }
    }

    pub fn checks(&self) -> handloop::Loop {
        agent(&self.ledger)
    }

    /// Starts a run under a new id.
    pub async fn start(&self, script: &str) -> String {
        let id = Run::default().id().to_owned();
        self.client.start(&self.checks(), &id, script).await.unwrap();
        id
    }

    /// Waits for the run to pause, and gives its held call.
    pub async fn held(&self, id: &str) -> (String, handloop::Hold) {
        let held = self.client.wait(id).await.unwrap().held().next().expect("it is paused");
        (held.id().into(), held.hold())
    }

    pub async fn answer(&self, id: &str) -> String {
        self.client.wait(id).await.unwrap().answer().expect("it has an answer").into()
    }

    pub fn workflow_id(&self, name: &str) -> String {
        format!("handloop/{}/{name}", self.ledger.0.file_name().unwrap().display())
    }

    pub async fn sdk(&self) -> temporalio_client::Client {
        let options = ConnectionOptions::new(Url::parse(&self.address).unwrap()).build();
        let connection = Connection::connect(options).await.unwrap();
        temporalio_client::Client::new(connection, ClientOptions::new("default").build()).unwrap()
    }

    /// The history of one of a run's executions, or with an empty id of the latest.
    pub async fn history(&self, id: &str, execution: &str) -> Vec<u8> {
        let info = temporalio_client::WorkflowExecutionInfo::builder()
            .namespace("default")
            .workflow_id(self.workflow_id(id))
            .run_id(execution);
        let history = info.build().bind_untyped(self.sdk().await).fetch_history(Default::default());
        history.to_json().await.unwrap()
    }
}

/// With `HANDLOOP_RECORD` set to a folder, keeps a history there for the replay test.
pub fn record(name: &str, history: &[u8]) {
    if let Some(folder) = env::var_os("HANDLOOP_RECORD") {
        std::fs::write(std::path::Path::new(&folder).join(name), history).unwrap();
    }
}

async fn connect(address: &str, ledger: &Ledger, is_worker: bool) -> Client {
    let url = env::var("HANDLOOP_TEST_POSTGRES").expect("HANDLOOP_TEST_POSTGRES is set");
    let store = Postgres::connect(url + "/postgres").await.unwrap();
    let queue = ledger.0.file_name().unwrap().to_str().unwrap();
    let ledger = ledger.clone();
    let client = Client::connect(address, queue, move |id| Counted {
        journal: store.journal(id),
        ledger: ledger.clone(),
        is_worker,
    });
    client.await.unwrap().with_heartbeat_timeout(Duration::from_secs(4))
}

async fn work(address: &str, ledger: Ledger) {
    let worker = Worker::new(&connect(address, &ledger, true).await, agent(&ledger));
    let notes = ledger.clone();
    let worker = worker.on_open(move |_, run| {
        notes.note("opened");
        run.set_value(Opening(notes.lines("opened").len()));
    });
    ledger.note("ready");
    let mut stop =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).unwrap();
    worker.run_until(async { _ = stop.recv().await }).await.unwrap();
}

/// Notes how many records each read gives, and refuses a worker's appends while the ledger says `full`.
struct Counted {
    journal: PostgresJournal,
    ledger: Ledger,
    is_worker: bool,
}

#[async_trait]
impl Journal for Counted {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        let records = self.journal.read(from).await?;
        let verb = if self.is_worker { "read" } else { "fetched" };
        self.ledger.note(&format!("{verb} {}", records.len()));
        Ok(records)
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        if self.is_worker && self.ledger.lines("full").len() > self.ledger.lines("freed").len() {
            return Err(JournalError::new(handloop::JournalErrorKind::Other, "the disk is full"));
        }
        self.journal.append(append).await
    }
}
