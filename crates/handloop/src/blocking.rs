//! Waiting for a loop from code that is not async.

use std::{io, sync::Mutex};

use tokio::runtime::{Handle, Runtime};

use crate::{error::Error, error_kind::ErrorKind, support::sync::lock};

/// Does a loop's work and waits for it, for a caller that is not async.
///
/// The first call starts a runtime, which all later calls share. So connections stay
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
/// The work's own. Also if it is called inside a Tokio runtime, or none can be started.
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

fn shared_runtime() -> io::Result<Handle> {
    static STARTED: Mutex<Option<Runtime>> = Mutex::new(None);
    let mut started = lock(&STARTED);
    if let Some(runtime) = &*started {
        return Ok(runtime.handle().clone());
    }
    Ok(started.insert(Runtime::new()?).handle().clone())
}
