//! A command's life, in a session of its own that ends with it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{self as sys, Pid, Signal};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe,
    process::{Child, Command},
    time::timeout,
};

use crate::{capture::Capture, confinement::Confinement};

/// From asking a command to end until it is killed.
const GRACE: Duration = Duration::from_secs(1);
/// How long output is still read once the shell has gone, if a child of it holds the pipe.
const LINGER: Duration = Duration::from_millis(200);

pub(crate) struct Process {
    shell: Child,
    session: Pid,
    /// Both streams in one pipe, so that they keep their order and neither can block the other.
    output: pipe::Receiver,
}

pub(crate) struct Ending {
    pub(crate) status: ExitStatus,
    pub(crate) timed_out: bool,
    pub(crate) left_running: bool,
}

impl Process {
    pub(crate) fn start(
        line: &str,
        folder: &Path,
        environment: &BTreeMap<OsString, OsString>,
        confinement: Option<&Confinement>,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        // Models write for bash.
        let mut command =
            Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
        command.args(["-c", "--", line]).current_dir(folder).env_clear().envs(environment);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);

        #[cfg(target_os = "linux")]
        let mut ruleset = confinement.map(|confined| confined.ruleset.try_clone()).transpose()?;
        #[cfg(not(target_os = "linux"))]
        let _ = confinement;
        let detach = move || {
            sys::setsid()?;
            #[cfg(target_os = "linux")]
            if let Some(ruleset) = ruleset.take() {
                crate::landlock::enter(ruleset)?;
            }
            Ok(())
        };
        #[expect(unsafe_code, reason = "only the child can leave our session and confine itself")]
        // SAFETY: the closure runs between fork and exec, where it must not allocate or lock. It
        // makes only system calls (setsid, capget, capset, prctl, landlock_restrict_self and close),
        // and its errors are plain codes.
        unsafe {
            command.pre_exec(detach);
        }
        let shell = command.spawn()?;
        let session = shell.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self {
            session: session.ok_or_else(|| io::Error::other("it has no process id"))?,
            shell,
            output,
        })
    }

    pub(crate) async fn watch(
        mut self,
        limit: Duration,
        capture: &mut Capture<'_>,
    ) -> io::Result<Ending> {
        let mut exit = timeout(limit, self.read_until_exit(capture)).await;
        let timed_out = exit.is_err();
        if timed_out {
            self.signal(Signal::TERM);
            let all_gone = async {
                let status = self.read_until_exit(capture).await;
                // The shell ends at once, and its children may still be cleaning up.
                while sys::test_kill_process_group(self.session).is_ok() {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                status
            };
            exit = timeout(GRACE, all_gone).await;
        }
        let status = match exit {
            Ok(status) => status?,
            Err(_) => {
                self.signal(Signal::KILL);
                self.shell.wait().await?
            }
        };
        let is_held = timeout(LINGER, read_all(&mut self.output, capture)).await.is_err();
        let left_running = is_held || sys::test_kill_process_group(self.session).is_ok();
        Ok(Ending { status, timed_out, left_running })
    }

    async fn read_until_exit(&mut self, capture: &mut Capture<'_>) -> io::Result<ExitStatus> {
        tokio::select! {
            status = self.shell.wait() => status,
            () = read_all(&mut self.output, capture) => self.shell.wait().await,
        }
    }

    /// Signals the shell's group, and on Linux the session's other groups, such as `timeout` makes.
    fn signal(&self, signal: Signal) {
        let _ = sys::kill_process_group(self.session, signal);
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in
            entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        {
            if session_of(pid) == Some(self.session.as_raw_pid()) {
                let _ = sys::kill_process(pid, signal);
            }
        }
    }
}

/// Whether the call ends, is cancelled or is dropped, nothing that it started stays.
impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// From `/proc`, since the kernel's own threads have the session 0, which rustix's `getsid` cannot return.
fn session_of(pid: Pid) -> Option<i32> {
    let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(3)?.parse().ok()
}

async fn read_all(output: &mut pipe::Receiver, capture: &mut Capture<'_>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = output.read(&mut buffer).await {
        capture.add(&buffer[..count]);
        // A flood never makes the read wait, and the timeout and other tasks need their turn.
        tokio::task::yield_now().await;
    }
}

pub(crate) fn signal_name(number: i32) -> String {
    let names = [
        (Signal::HUP, "SIGHUP"),
        (Signal::INT, "SIGINT"),
        (Signal::QUIT, "SIGQUIT"),
        (Signal::ILL, "SIGILL"),
        (Signal::ABORT, "SIGABRT"),
        (Signal::BUS, "SIGBUS"),
        (Signal::FPE, "SIGFPE"),
        (Signal::KILL, "SIGKILL"),
        (Signal::SEGV, "SIGSEGV"),
        (Signal::PIPE, "SIGPIPE"),
        (Signal::TERM, "SIGTERM"),
    ];
    let name = names.into_iter().find(|(signal, _)| signal.as_raw() == number);
    format!("signal {number}{}", name.map(|(_, name)| format!(" ({name})")).unwrap_or_default())
}
