//! Makes a sandboxed command's calls on files for it, where the policy allows them.
//!
//! Landlock can only allow, and allows all that is under a folder. It cannot hide `.env` in a folder
//! where commands make files, and it does not cover `chmod`. Other sandboxes mount over such files,
//! which needs user namespaces, and Ubuntu and containers refuse those. So seccomp hands each call that
//! names a file to a thread of ours. That thread is under the command's Landlock rules too.
//!
//! The broker copies a path once, checks it and makes the call itself. If it let the command's own call
//! go on, another of the command's threads could change the path after the check.

mod caller;
mod calls;
mod filter;
mod listener;
mod perform;
mod place;

use std::{
    fs, io,
    sync::{Arc, mpsc},
    thread,
};

use landlock::RulesetCreated;
use tokio::{
    process::{Child, Command},
    runtime::Handle,
};

use crate::policy::Policy;
pub(crate) use filter::Filters;
use listener::Listener;
use perform::Broker;

/// Says why no command could be served here, if none could.
pub(crate) fn probe(filters: &Arc<Filters>) -> io::Result<()> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if matches!(scope.trim(), "2" | "3") {
        return Err(io::Error::other("`kernel.yama.ptrace_scope` must be 0 or 1"));
    }
    let filters = filters.clone();
    let trial = thread::Builder::new().spawn(move || filters.install().map(drop))?;
    let installed = trial.join().map_err(|_| io::Error::other("its trial crashed"))?;
    installed.map_err(|why| io::Error::other(format!("seccomp gives no listener: {why}")))
}

/// Starts a command under the filters, with a broker that lives as long as any of its processes.
pub(crate) fn spawn(
    mut command: Command,
    ruleset: RulesetCreated,
    filters: Arc<Filters>,
    policy: Arc<Policy>,
) -> io::Result<Child> {
    let runtime = Handle::try_current().map_err(io::Error::other)?;
    let (send_listener, listener) = mpsc::channel();
    let (send_child, child) = mpsc::channel();
    let send_failure = send_child.clone();

    // Filters cannot be taken off a thread, so one is started only to pass them on.
    let start_command = move || {
        let _in_runtime = runtime.enter();
        let child = filters.install().and_then(|listener| {
            let _ = send_listener.send(listener);
            command.spawn()
        });
        let _ = send_child.send(child);
    };
    let serve = move || {
        // The command's rules lie inside this thread's, so the broker can look into the command and
        // the command cannot look into the broker.
        let started = crate::landlock::enter(ruleset)
            .and_then(|()| thread::Builder::new().spawn(start_command));
        if let Err(why) = started {
            let _ = send_failure.send(Err(why));
        }
        drop(send_failure);
        if let Ok(listener) = listener.recv() {
            Broker::new(Listener::new(listener), policy).serve();
        }
    };
    thread::Builder::new().name("handloop-broker".into()).spawn(serve)?;
    child.recv().map_err(io::Error::other)?
}
