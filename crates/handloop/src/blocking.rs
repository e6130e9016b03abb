//! Waiting for a loop from code that is not async.

use std::{future::pending, io, sync::Mutex, thread};

use tokio::runtime::{Builder, Handle};

use crate::{error::Error, error_kind::ErrorKind, support::sync::lock};

/// Does a loop's work and waits for it, for a caller that is not async.
///
/// The first call starts one thread with a runtime, which all later calls share. So connections stay
/// open between them, and any number of threads can call at once.
///
/// ```
/// use handloop::{Loop, blocking, testing::ScriptedModel};
///
/// let agent = Loop::builder(ScriptedModel::new().text("Hello.")).build()?;
/// assert_eq!(blocking(agent.prompt("Hi."))?.answer(), Some("Hello."));
/// # Ok::<(), handloop::Error>(())
/// ```
///
/// # Errors
/// The work's own. Also if it is called inside a Tokio runtime, or the thread cannot be started.
pub fn blocking<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    if Handle::try_current().is_ok() {
        let message = "`blocking` was called inside a Tokio runtime; use `.await`, or `Handle::block_on` \
                       from `spawn_blocking`";
        return Err(Error::new(ErrorKind::Config, message));
    }
    let runtime = shared_runtime().map_err(|cause| {
        Error::new(ErrorKind::Config, "no runtime could be started").caused_by(cause)
    })?;
    runtime.block_on(work)
}

/// It has a thread of its own so that a tool which was given up on is dropped at once, and not at
/// the next call.
fn shared_runtime() -> io::Result<Handle> {
    static STARTED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = lock(&STARTED);
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("handloop".into())
        .spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(started.insert(handle).clone())
}
