//! Connections, and going on when one is lost.
//!
//! sqlx's own pool pings each connection that comes back, with no time limit. That doubles the
//! round trips, and a network that goes silent then keeps the pool's places for many minutes.

use std::{
    fmt::Display,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::BoxFuture;
use handloop::{JournalError, JournalErrorKind};
use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use crate::migrations;

const IDLE: Duration = Duration::from_secs(10);
const PING: Duration = Duration::from_secs(1);
const FIRST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Pool {
    options: PgConnectOptions,
    places: Semaphore,
    /// Each with the time of its last use.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
    patience: Duration,
}

impl Pool {
    pub(crate) async fn open(
        url: &str,
        size: u32,
        patience: Duration,
    ) -> Result<Self, JournalError> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(failed("the address must begin with postgres://"));
        }
        // This reads the password file, if there is one.
        let url = url.to_owned();
        let parsed = tokio::task::spawn_blocking(move || url.parse::<PgConnectOptions>()).await;
        let options = parsed.map_err(failed)?.map_err(failed)?;

        // A wrong address should fail now, so this is not tried again.
        let first = async {
            let mut connection = PgConnection::connect_with(&options).await?;
            migrations::apply(&mut connection).await?;
            connection.close().await
        };
        let opened = timeout(patience, first).await.unwrap_or_else(|_| Err(silence(patience)));
        let (host, port) = (options.get_host(), options.get_port());
        opened.map_err(|why| failed(format_args!("{host}:{port}: {why}")))?;

        let places = Semaphore::new(Semaphore::MAX_PERMITS.min(size as usize));
        Ok(Self { options, places, idle: Mutex::default(), patience })
    }

    /// Does `work`, on another connection each time that one fails. It must be safe to repeat.
    pub(crate) async fn run<T, F>(&self, work: F) -> Result<T, JournalError>
    where
        F: for<'c> Fn(&'c mut PgConnection) -> BoxFuture<'c, Result<T, sqlx::Error>>,
    {
        let (started, mut wait) = (Instant::now(), FIRST_WAIT);
        loop {
            match self.attempt(&work).await {
                Err(why) if is_passing(&why) && started.elapsed() < self.patience => {
                    // What befell one connection has often befallen the others.
                    self.idle().clear();
                    sleep(wait).await
                }
                done => return done.map_err(failed),
            }
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    async fn attempt<T, F>(&self, work: &F) -> Result<T, sqlx::Error>
    where
        F: for<'c> Fn(&'c mut PgConnection) -> BoxFuture<'c, Result<T, sqlx::Error>>,
    {
        let place = timeout(self.patience, self.places.acquire()).await;
        let _place = place.or(Err(sqlx::Error::PoolTimedOut))?;
        // Only a connection whose work went well comes back.
        let attempt = async {
            let mut connection = self.connection().await?;
            let done = work(&mut connection).await?;
            self.idle().push((connection, Instant::now()));
            Ok(done)
        };
        let limit = self.patience / 2;
        timeout(limit, attempt).await.unwrap_or_else(|_| Err(silence(limit)))
    }

    async fn connection(&self) -> Result<PgConnection, sqlx::Error> {
        let latest = self.idle().pop();
        if let Some((mut connection, used)) = latest {
            // A router can drop idle connections without a word, and all of them at once.
            if used.elapsed() < IDLE || matches!(timeout(PING, connection.ping()).await, Ok(Ok(())))
            {
                return Ok(connection);
            }
            self.idle().clear();
        }
        PgConnection::connect_with(&self.options).await
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the connection was lost, the server is restarting, full or demoted, or a race was lost.
fn is_passing(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|it| it.code()).unwrap_or_default();
    matches!(error, sqlx::Error::Io(_))
        || ["08", "25006", "40001", "40P01", "53300", "57P0"].iter().any(|it| code.starts_with(it))
}

fn silence(limit: Duration) -> sqlx::Error {
    std::io::Error::new(std::io::ErrorKind::TimedOut, format!("no answer in {limit:?}")).into()
}

pub(crate) fn failed(why: impl Display) -> JournalError {
    JournalError::new(JournalErrorKind::Other, format!("the PostgreSQL journal: {why}"))
}
