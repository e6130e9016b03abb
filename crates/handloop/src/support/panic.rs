//! Keeps a panic in the host's code from unwinding through the loop.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

/// The work's output, or the message of its panic.
pub(crate) async fn caught<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").into()
    })
}
