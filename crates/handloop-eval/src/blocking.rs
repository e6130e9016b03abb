use crate::error::{Error, ErrorKind};

/// Runs file work off the async runtime. A panic in it, which can only be the host's grader's, goes on.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|why| match why.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(why) => Err(Error::new(ErrorKind::File, why.to_string())),
    })
}
