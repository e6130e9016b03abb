//! Cleaning up can mean reading all of `/proc` or removing a large folder, so it keeps off the runtime.

use rustix::process::{self as sys, Pid, Signal};

/// A value that is dropped on one of the runtime's blocking threads. Without a runtime, or while that
/// shuts down, it is dropped here.
pub(crate) struct DropElsewhere<T: Send + 'static>(Option<T>);

impl<T: Send> DropElsewhere<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    /// Drops it now, and waits for that.
    pub(crate) async fn finish(&mut self) {
        let value = self.0.take();
        let _ = tokio::task::spawn_blocking(move || drop(value)).await;
    }
}

impl<T: Send> Drop for DropElsewhere<T> {
    fn drop(&mut self) {
        if let Some(value) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn_blocking(move || drop(value));
        }
    }
}

/// Dropping it kills all the processes of a session.
pub(crate) struct Sweep(pub(crate) Pid);

impl Drop for Sweep {
    fn drop(&mut self) {
        signal_session(self.0, Signal::KILL);
    }
}

/// On Linux, this reaches a session's other groups too, such as `timeout` makes. It blocks.
pub(crate) fn signal_session(session: Pid, signal: Signal) {
    let _ = sys::kill_process_group(session, signal);
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
    {
        if session_of(pid) == Some(session.as_raw_pid()) {
            let _ = sys::kill_process(pid, signal);
        }
    }
}

/// From `/proc`, since the kernel's own threads have the session 0, which rustix's `getsid` cannot return.
fn session_of(pid: Pid) -> Option<i32> {
    let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(3)?.parse().ok()
}
