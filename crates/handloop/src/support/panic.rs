//! Keeps a panic in the host's code from unwinding through the loop.

use std::{any::Any, panic::AssertUnwindSafe};

use futures::{FutureExt, TryFutureExt};

/// The work's output, or the message of its panic.
// An `async fn` would hold the work twice, as its argument and as what it awaits.
pub(crate) fn caught<T>(work: impl Future<Output = T>) -> impl Future<Output = Result<T, String>> {
    AssertUnwindSafe(work).catch_unwind().map_err(message)
}

fn message(panic: Box<dyn Any + Send>) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").into()
}
