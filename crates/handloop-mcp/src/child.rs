//! A server's process, which has only what it is given and does not outlive us.

use std::{
    ffi::OsString,
    io::{self, Read},
    path::PathBuf,
    process::{Command, Stdio},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::{
    process::{ChildStdin, ChildStdout},
    sync::watch,
};

/// How much of what the server last wrote to stderr is kept, to explain a failure.
const LAST_BYTES: usize = 600;

/// How long a server has to leave once its input is closed, and again after `SIGTERM`.
const PATIENCE: Duration = Duration::from_secs(2);

/// How soon a server that has died is noticed, if a child of it keeps its output open.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Launch {
    pub(crate) program: OsString,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) folder: Option<PathBuf>,
}

pub(crate) struct Child {
    /// A message, or dropping this, wakes the thread that owns the process, which then ends it.
    stop: mpsc::Sender<()>,
    /// It closes when that thread is done.
    ended: watch::Receiver<()>,
    /// It closes when the server's own process has gone, whatever that has left running.
    pub(crate) exited: watch::Receiver<()>,
    stderr: Arc<Mutex<Vec<u8>>>,
}

impl Child {
    pub(crate) async fn start(launch: &Launch) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let (stop, stopped) = mpsc::channel::<()>();
        let (started, pipes) = tokio::sync::oneshot::channel();
        let (running, ended) = watch::channel(());
        let (alive, exited) = watch::channel(());
        let launch = launch.clone();
        // Linux signals a child when the thread that began it ends, so that thread has to stay.
        thread::Builder::new().name("handloop-mcp".into()).spawn(move || {
            let mut process = match spawn(&launch) {
                Ok(process) => process,
                Err(why) => return drop(started.send(Err(why))),
            };
            #[cfg(windows)]
            let job = match start_in_job(&process) {
                Ok(job) => job,
                Err(why) => {
                    end(&mut process);
                    return drop(started.send(Err(why)));
                }
            };
            let pipes = (process.stdout.take(), process.stdin.take(), process.stderr.take());
            drop(started.send(Ok(pipes)));
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout)
                && matches!(process.try_wait(), Ok(None))
            {}
            // Its input has been closed, which tells a server to leave.
            wait_for(|| !matches!(process.try_wait(), Ok(None)));
            drop(alive);
            end(&mut process);
            #[cfg(windows)]
            drop(job);
            drop(running);
        })?;
        let pipes = pipes.await.map_err(io::Error::other)??;
        let (Some(stdout), Some(stdin), Some(source)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let kept = stderr.clone();
        thread::Builder::new().spawn(move || keep_end(source, &kept))?;
        Ok((
            Self { stop, ended, exited, stderr },
            (ChildStdout::from_std(stdout)?, ChildStdin::from_std(stdin)?),
        ))
    }

    /// Waits until it is gone. Close its input first.
    pub(crate) async fn stop(&self) {
        let _ = self.stop.send(());
        let _ = self.ended.clone().changed().await;
    }

    /// The end of its stderr, as the end of a message.
    pub(crate) async fn last_words(&self) -> String {
        // It can close its output a moment before its last words have been read.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let bytes = self.stderr.lock().unwrap_or_else(PoisonError::into_inner);
        match handloop_text::inert_line(&handloop_text::decode(&bytes)).trim() {
            "" => String::new(),
            words => format!("; it last said: {words}"),
        }
    }
}

/// The child's own `PATH` is empty or the host's choice, so a bare name is looked up on ours. On Windows
/// this also adds the ending, as of `npx.cmd`.
fn located(program: &OsString) -> PathBuf {
    let program = PathBuf::from(program);
    if program.is_relative() && program.components().count() != 1 {
        return program;
    }
    // It may start in another folder than ours.
    let found = which::which_global(&program).ok();
    found.and_then(|path| std::path::absolute(path).ok()).unwrap_or(program)
}

fn spawn(launch: &Launch) -> io::Result<std::process::Child> {
    let mut command = Command::new(located(&launch.program));
    command.args(&launch.arguments).env_clear();
    // On Windows, a program cannot even use the network without this.
    command.envs(std::env::var_os("SYSTEMROOT").map(|folder| ("SYSTEMROOT", folder)));
    command.envs(launch.environment.iter().cloned());
    if let Some(folder) = &launch.folder {
        // The system's own error would seem to be about the program.
        if !folder.is_dir() {
            return Err(io::Error::other(format!("there is no folder {}", folder.display())));
        }
        command.current_dir(folder);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In a group of its own it can be ended with all that it starts, and Ctrl-C is ours to handle.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    {
        const SUSPENDED: u32 = 0x4;
        const NEW_PROCESS_GROUP: u32 = 0x200;
        const NO_WINDOW: u32 = 0x0800_0000;
        let flags = SUSPENDED | NEW_PROCESS_GROUP | NO_WINDOW;
        std::os::windows::process::CommandExt::creation_flags(&mut command, flags);
    }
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
    command.spawn()
}

/// Lets the suspended process run. All that it starts, as `npx.cmd` starts Node.js, ends when the job is dropped or we die.
#[cfg(windows)]
fn start_in_job(process: &std::process::Child) -> io::Result<win32job::Job> {
    use std::os::windows::io::{AsHandle, AsRawHandle};
    let job = win32job::Job::create_with_limit_info(
        win32job::ExtendedLimitInfo::new().limit_kill_on_job_close(),
    )?;
    job.assign_process(process.as_raw_handle() as isize)?;
    process_wrap::std::resume_process(process.as_handle())?;
    Ok(job)
}

fn end(process: &mut std::process::Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
        // The group also has what it started, and may have left behind.
        let group = Pid::from_child(process);
        if kill_process_group(group, Signal::TERM).is_ok() {
            wait_for(|| process.try_wait().is_err() || test_kill_process_group(group).is_err());
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
    let _ = process.kill();
    let _ = process.wait();
}

fn wait_for(mut is_gone: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_gone() && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(10));
    }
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
