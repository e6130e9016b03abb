use std::{fmt, pin::pin, time::Duration};

use handloop::{Loop, Run};
use temporalio_sdk::{Runtime, WorkerOptions};

use crate::{
    cache::Cache,
    client::Client,
    error::{Error, ErrorKind},
    step::{OnOpen, Steps},
    workflow::RunWorkflow,
};

const LEAST_HEARTBEAT: Duration = Duration::from_millis(100);

/// Takes the steps of a task queue's runs. Start as many as you like, all with the same agent.
///
/// ```no_run
/// # async fn example(client: handloop_temporal::Client, agent: handloop::Loop) -> Result<(), handloop_temporal::Error> {
/// let worker = handloop_temporal::Worker::new(&client, agent).cached_runs(100);
/// worker.run_until(async { tokio::signal::ctrl_c().await.unwrap_or_default() }).await
/// # }
/// ```
#[must_use]
pub struct Worker {
    client: Client,
    agent: Loop,
    on_open: OnOpen,
    cached_runs: usize,
    grace: Duration,
    heartbeat: Duration,
}

impl Worker {
    /// A worker for the client's task queue and journals.
    pub fn new(client: &Client, agent: Loop) -> Self {
        Self {
            client: client.clone(),
            agent,
            on_open: Box::new(|_, _| ()),
            cached_runs: 1000,
            grace: Duration::from_secs(30),
            heartbeat: Duration::from_secs(5),
        }
    }

    /// Calls `prepare` with a run's name each time that this worker loads the run or takes it up
    /// after a pause or an end: the place to
    /// [set](Run::set_value) values and to watch the [events](Run::events) of the steps taken here.
    pub fn on_open(mut self, prepare: impl Fn(&str, &mut Run) + Send + Sync + 'static) -> Self {
        self.on_open = Box::new(prepare);
        self
    }

    /// Sets how many runs are kept in memory between steps. Any other is read whole from its
    /// journal. The default is 1,000.
    pub fn cached_runs(mut self, runs: usize) -> Self {
        self.cached_runs = runs;
        self
    }

    /// Sets how long steps get to finish at a shutdown, before they are dropped as in a crash. The
    /// default is 30 s.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Sets how often a step that is under way tells Temporal so. Temporal's cloud bills each
    /// heartbeat, and a cancel is felt only at one. The default is 5 s.
    pub fn heartbeat_interval(mut self, interval: Duration) -> Self {
        self.heartbeat = interval.max(LEAST_HEARTBEAT);
        self
    }

    /// Works until `shutdown` completes and the steps under way have ended.
    ///
    /// As with the SDK's own worker, the future is not `Send`: await it in `main`, or on a thread.
    ///
    /// # Errors
    /// If Temporal refuses the worker, as for an unknown namespace.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let Self { client, agent, on_open, cached_runs, grace, heartbeat } = self;
        let Client { temporal, task_queue: queue, journals, .. } = client;
        if queue.trim().is_empty() {
            return Err(Error::new(ErrorKind::Temporal, "the task queue's name is blank"));
        }
        let options = WorkerOptions::new(queue)
            .register_activities(Steps {
                temporal: temporal.clone(),
                journals,
                agent,
                on_open,
                heartbeat,
                cache: Cache::new(cached_runs),
            })
            .register_workflow::<RunWorkflow>()
            .map_err(Error::temporal)?
            .max_heartbeat_throttle_interval(LEAST_HEARTBEAT)
            .graceful_shutdown_period(grace);
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::temporal)?;
        let worker = temporalio_sdk::Worker::new(&runtime, temporal, options.build());
        let mut worker = worker.map_err(Error::temporal)?;

        let stop = worker.shutdown_handle();
        let mut work = pin!(worker.run());
        tokio::select! {
            ended = &mut work => return ended.map_err(Error::temporal),
            () = shutdown => stop(),
        }
        work.await.map_err(Error::temporal)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Worker");
        fields.field("client", &self.client).field("agent", &self.agent).finish_non_exhaustive()
    }
}
