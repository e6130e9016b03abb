use std::{fmt, sync::Arc, time::Duration};

use handloop::{Decision, Journal, JournalError, Loop, Message, Record, Run};
use temporalio_client::{
    ClientOptions, Connection, ConnectionOptions, TlsOptions, Url, WorkflowStartOptions,
    errors::WorkflowGetResultError, tonic::Code,
};

use crate::{
    cache::Cache,
    command::{Command, SentDecision},
    error::{Error, ErrorKind},
    step::Journals,
    workflow::{PAYLOAD_BYTES, RunWorkflow, State},
};

const CACHED_RUNS: usize = 100;
/// How many records that are known already are read again.
const OVERLAP: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
const PASSING: [Code; 6] = [
    Code::Aborted,
    Code::Cancelled,
    Code::DeadlineExceeded,
    Code::ResourceExhausted,
    Code::Unavailable,
    Code::Unknown,
];

/// Starts, watches and decides runs, each by a name of your choice. A clone shares its connection.
///
/// What it sends is stored by Temporal once the method returns, and reaches the run between steps.
///
/// ```
/// use handloop::MemoryJournal;
/// use handloop_temporal::Client;
///
/// # #[tokio::main] async fn main() {
/// // A real service gives each name a journal in a store that all its workers share.
/// let connecting = Client::connect("localhost:7233", "agents", |_name| MemoryJournal::new());
/// assert!(connecting.await.unwrap_err().to_string().contains("like http://127.0.0.1:7233"));
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) temporal: temporalio_client::Client,
    pub(crate) task_queue: String,
    pub(crate) journals: Arc<Journals>,
    heartbeat_timeout: Duration,
    /// The records of the runs that were read last.
    cache: Arc<Cache<Vec<Record>>>,
}

impl Client {
    /// Connects to the namespace `default` at an address such as `http://127.0.0.1:7233`.
    /// `journals` gives the journal for a run's name, and must reach the same store everywhere.
    ///
    /// # Errors
    /// If Temporal cannot be reached.
    pub async fn connect<J: Journal>(
        address: &str,
        task_queue: impl Into<String>,
        journals: impl Fn(&str) -> J + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let advice = "Temporal's address must be like http://127.0.0.1:7233";
        let url = url.ok_or_else(|| Error::new(ErrorKind::Temporal, advice))?;
        let tls = (url.scheme() == "https").then(TlsOptions::default);
        let options =
            ConnectionOptions::new(url).maybe_tls_options(tls).connect_timeout(CONNECT_TIMEOUT);
        let connection = Connection::connect(options.build()).await.map_err(Error::temporal)?;
        let temporal =
            temporalio_client::Client::new(connection, ClientOptions::new("default").build());
        Ok(Self::new(temporal.map_err(Error::temporal)?, task_queue, journals))
    }

    /// Like [`connect`](Self::connect), on the SDK's client with your own namespace, key or codec.
    pub fn new<J: Journal>(
        temporal: temporalio_client::Client,
        task_queue: impl Into<String>,
        journals: impl Fn(&str) -> J + Send + Sync + 'static,
    ) -> Self {
        Self {
            temporal,
            task_queue: task_queue.into(),
            journals: Arc::new(move |name| Arc::new(journals(name))),
            heartbeat_timeout: Duration::from_secs(30),
            cache: Arc::new(Cache::new(CACHED_RUNS)),
        }
    }

    /// Sets for how long a worker may be silent before its step goes to another, in the runs that
    /// this client starts. The default is 30 s, and the least is 2 s.
    #[must_use]
    pub fn with_heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.heartbeat_timeout = timeout.clamp(Duration::from_secs(2), Duration::from_secs(86_400));
        self
    }

    /// Begins a run. The prompt passes the [checks](handloop::Hooks::check_prompt) of `agent`, and goes
    /// straight to the journal, so it can be of any size. No model is asked here, so a process that has
    /// none can give a loop with only those checks. Calling again with the same name and prompt is safe,
    /// and begins nothing twice.
    ///
    /// # Errors
    /// If the name is that of a run with another prompt, or a check, the journal or Temporal fails.
    pub async fn start(
        &self,
        agent: &Loop,
        name: &str,
        prompt: impl Into<Message>,
    ) -> Result<(), Error> {
        let (mut run, journal) = (Run::new(prompt), (self.journals)(name));
        agent.screen(&mut run).await?;
        match run.keep_in(journal.clone()).await {
            Err(error) if error.kind() == handloop::ErrorKind::Conflict => {
                let first = |run: &Run| run.records().get(1).cloned();
                if first(&Run::open(journal).await?) != first(&run) {
                    let why = format!("there is already a run {name:?}, with another prompt");
                    return Err(Error::new(ErrorKind::Exists, why));
                }
            }
            kept => kept?,
        }
        self.send(name, Command::Start).await
    }

    /// Goes on with a run that failed, was cancelled or was begun in one process.
    ///
    /// # Errors
    /// If there is no such run, or the journal or Temporal fails. So can each method below.
    pub async fn resume(&self, name: &str) -> Result<(), Error> {
        let seen = self.get(name).await?.records().len();
        self.send(name, Command::Resume { seen }).await
    }

    /// A copy of the run as it stands, with its [state](Run::state), [answer](Run::answer) and
    /// [held calls](Run::held). This reads only the journal, so it needs no worker.
    pub async fn get(&self, name: &str) -> Result<Run, Error> {
        let records = self.records(name).await.map_err(handloop::Error::from)?;
        if records.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, format!("there is no run {name:?}")));
        }
        self.cache.put(name.into(), records.clone());
        Ok(Run::from_records(records)?)
    }

    /// Reads only what is new since the last time.
    async fn records(&self, name: &str) -> Result<Vec<Record>, JournalError> {
        let journal = (self.journals)(name);
        let Some(mut known) = self.cache.take(name) else { return journal.read(0).await };
        // The name may have passed to another run. The records with times in them would show that.
        let from = known.len().saturating_sub(OVERLAP);
        let read = journal.read(from as u64).await?;
        let Some(unseen) = read.strip_prefix(&known[from..]) else { return journal.read(0).await };
        known.extend_from_slice(unseen);
        Ok(known)
    }

    /// Waits until the run has taken in all that was sent and has ended or paused, and [gets](Self::get)
    /// it. With no worker or server running, that is for ever. It fails if the run [does](ErrorKind::Failed).
    pub async fn wait(&self, name: &str) -> Result<Run, Error> {
        let workflow = self.temporal.get_workflow_handle::<RunWorkflow>(self.workflow_id(name));
        let paused = async {
            let mut pause = FIRST_POLL;
            loop {
                tokio::time::sleep(pause).await;
                // It fails while no worker answers, and the other branch reports all else.
                if let Ok(true) =
                    workflow.query(RunWorkflow::is_paused, (), Default::default()).await
                {
                    return;
                }
                pause = SLOWEST_POLL.min(pause * 2);
            }
        };
        let ended = async {
            loop {
                match workflow.get_result(Default::default()).await {
                    // The SDK does not try a long poll again, as when the server restarts.
                    Err(WorkflowGetResultError::Rpc(why)) if PASSING.contains(&why.code()) => {
                        tokio::time::sleep(SLOWEST_POLL).await;
                    }
                    ended => return ended,
                }
            }
        };
        let ended = tokio::select! {
            ended = ended => ended,
            () = paused => Ok(()),
        };
        match ended {
            // Temporal forgets a workflow after the namespace's retention period.
            Ok(()) | Err(WorkflowGetResultError::NotFound(_)) => self.get(name).await,
            Err(
                why @ (WorkflowGetResultError::Failed(_)
                | WorkflowGetResultError::Terminated { .. }),
            ) => Err(Error::new(
                ErrorKind::Failed,
                format!("the run {name:?} could not go on: {why}"),
            )),
            Err(why) => Err(Error::temporal(why)),
        }
    }

    /// As [`Run::decide`], with an output of up to 1 MiB. A decision is for the call as it is held now:
    /// if that runs and is held again, it needs another.
    pub async fn decide(&self, name: &str, call_id: &str, decision: Decision) -> Result<(), Error> {
        let mut copy = self.get(name).await?;
        let (call, seen) = (call_id.into(), copy.records().len());
        // It is tried on a copy first, so that a wrong one is refused here and now.
        copy.decide(call_id, decision.clone())?;
        let unknown = || Error::new(ErrorKind::Decision, "this client cannot send such a decision");
        let decision = SentDecision::of(decision).ok_or_else(unknown)?;
        self.send(name, Command::Decide { call, seen, decision }).await
    }

    /// As [`RunHandle::steer`](handloop::RunHandle::steer), for a message of up to 1 MiB.
    pub async fn steer(&self, name: &str, message: impl Into<Message>) -> Result<(), Error> {
        let message = message.into();
        self.tell(name, Command::Steer { key: key(), message }).await
    }

    /// As [`RunHandle::follow_up`](handloop::RunHandle::follow_up), for a message of up to 1 MiB.
    /// This is also how a run that has ended gets its next turn.
    pub async fn follow_up(&self, name: &str, message: impl Into<Message>) -> Result<(), Error> {
        let message = message.into();
        self.tell(name, Command::FollowUp { key: key(), message }).await
    }

    /// Ends the turn at the worker's next [heartbeat](crate::Worker::heartbeat_interval), with a result
    /// for each call.
    pub async fn cancel(&self, name: &str) -> Result<(), Error> {
        self.tell(name, Command::Cancel).await
    }

    /// With the queue, since two services in one namespace can give their runs the same names.
    fn workflow_id(&self, name: &str) -> String {
        format!("handloop/{}/{name}", self.task_queue.replace('%', "%25").replace('/', "%2F"))
    }

    /// Sends to a run that must exist. Asking Temporal first saves reading a long journal.
    async fn tell(&self, name: &str, command: Command) -> Result<(), Error> {
        let workflow = self.temporal.get_workflow_handle::<RunWorkflow>(self.workflow_id(name));
        if workflow.describe(Default::default()).await.is_err() {
            self.get(name).await?;
        }
        self.send(name, command).await
    }

    /// Starts the workflow if none is running, so that nothing is lost to one that has just ended.
    async fn send(&self, name: &str, command: Command) -> Result<(), Error> {
        let size = command.size();
        if size >= PAYLOAD_BYTES {
            let why = format!("{size} bytes are too many to send; the limit is {PAYLOAD_BYTES}");
            return Err(Error::new(ErrorKind::TooLarge, why));
        }
        let heartbeat_timeout_ms = self.heartbeat_timeout.as_millis() as u64;
        let state = State { run: name.into(), heartbeat_timeout_ms, inbox: Vec::new() };
        let options = WorkflowStartOptions::new(&self.task_queue, self.workflow_id(name)).build();
        let (workflow, signal) = (RunWorkflow::run, RunWorkflow::command);
        let sent =
            self.temporal.signal_with_start_workflow(workflow, state, signal, command, options);
        sent.await.map(drop).map_err(Error::temporal)
    }
}

fn key() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("task_queue", &self.task_queue).finish_non_exhaustive()
    }
}
