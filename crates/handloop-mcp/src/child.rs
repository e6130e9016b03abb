//! A server's process, which has only what it is given and does not outlive us.

use std::{
    ffi::OsString,
    io::{self, Read},
    path::PathBuf,
    process::{Command, Stdio},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use tokio::process::{ChildStdin, ChildStdout};

/// How much of what the server last wrote to stderr is kept, to explain a failure.
const LAST_BYTES: usize = 600;

#[derive(Clone)]
pub(crate) struct Launch {
    pub(crate) program: OsString,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) environment: Vec<(OsString, OsString)>,
}

pub(crate) struct Child {
    /// Dropping this wakes the thread that owns the process, which then ends it.
    _keep: mpsc::Sender<()>,
    #[cfg_attr(not(unix), expect(dead_code))]
    id: u32,
    stderr: Arc<Mutex<Vec<u8>>>,
}

/// At once, since this process may be about to exit and take that thread with it.
#[cfg(unix)]
impl Drop for Child {
    fn drop(&mut self) {
        signal_group(self.id, rustix::process::Signal::TERM);
    }
}

#[cfg(unix)]
fn signal_group(id: u32, signal: rustix::process::Signal) {
    if let Some(group) = id.try_into().ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process_group(group, signal);
    }
}

impl Child {
    pub(crate) async fn start(launch: &Launch) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let (keep, dropped) = mpsc::channel::<()>();
        let (started, pipes) = tokio::sync::oneshot::channel();
        let launch = launch.clone();
        // Linux signals a child when the thread that began it ends, so that thread has to stay.
        thread::Builder::new().name("handloop-mcp".into()).spawn(move || {
            let mut process = match command(&launch).spawn() {
                Ok(process) => process,
                Err(why) => return drop(started.send(Err(why))),
            };
            let pipes = (process.stdout.take(), process.stdin.take(), process.stderr.take());
            let _ = started.send(Ok((process.id(), pipes)));
            let _ = dropped.recv();
            end(&mut process);
        })?;
        let (id, pipes) = pipes.await.map_err(io::Error::other)??;
        let (Some(stdout), Some(stdin), Some(source)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let kept = stderr.clone();
        thread::Builder::new().spawn(move || keep_end(source, &kept))?;
        Ok((
            Self { _keep: keep, id, stderr },
            (ChildStdout::from_std(stdout)?, ChildStdin::from_std(stdin)?),
        ))
    }

    /// The end of its stderr, as the end of a message.
    pub(crate) async fn last_words(&self) -> String {
        // It can close its output a moment before its last words have been read.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let bytes = self.stderr.lock().unwrap_or_else(PoisonError::into_inner);
        match String::from_utf8_lossy(&bytes).replace(char::is_control, " ").trim() {
            "" => String::new(),
            words => format!("; it last said: {words}"),
        }
    }
}

/// The child's own `PATH` is empty or the host's choice, so a bare name is looked up on ours.
fn located(program: &OsString) -> PathBuf {
    let program = PathBuf::from(program);
    if program.components().count() != 1 {
        return program;
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(&program));
    candidates.find(|path| path.is_file()).unwrap_or(program.clone())
}

fn command(launch: &Launch) -> Command {
    let mut command = Command::new(located(&launch.program));
    command.args(&launch.arguments).env_clear().envs(launch.environment.iter().cloned());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In a group of its own it can be ended with all that it starts, and Ctrl-C is ours to handle.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, set_parent_process_death_signal};
        let die_with_us = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
        #[expect(unsafe_code, reason = "only the child can ask to die with its parent")]
        // SAFETY: between fork and exec the closure makes one system call, and allocates nothing.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, die_with_us);
        }
    }
    command
}

/// It has been asked to leave, and gets a moment to do so.
fn end(process: &mut std::process::Child) {
    thread::sleep(Duration::from_millis(300));
    #[cfg(unix)]
    signal_group(process.id(), rustix::process::Signal::KILL);
    let _ = process.kill();
    let _ = process.wait();
}

fn keep_end(mut source: impl Read, kept: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = source.read(&mut buffer) {
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend_from_slice(&buffer[..count]);
        let excess = kept.len().saturating_sub(LAST_BYTES);
        kept.drain(..excess);
    }
}
