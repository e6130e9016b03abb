//! A command's life on Windows, in a job object that ends with it.
//!
//! It runs in Git's bash, since models write for bash and the rules of approval read it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io::{self, PipeReader, Read, Write},
    path::{Path, PathBuf},
    thread,
};

use tokio::{
    process::{Child, Command},
    sync::mpsc,
    time::timeout,
};
use win32job::{ExtendedLimitInfo, Job};

use crate::{
    confinement::Confinement,
    ending::{Ending, LINGER, Sink},
};

/// A console of its own keeps our Ctrl-C from it, and its prompts from the user.
const NO_WINDOW: u32 = 0x0800_0000;
/// The line goes in a variable, since bash splits its arguments by other rules than Windows joins them.
/// It runs only once we have sent a line, by when the shell is in its job.
const SCRIPT: &str = r#"read -r _ || exit; PATH=/mingw64/bin:/usr/bin:$PATH; line=$HANDLOOP_LINE; unset HANDLOOP_LINE; eval "$line""#;

pub(crate) struct Process {
    shell: Child,
    output: mpsc::Receiver<Vec<u8>>,
    /// Closing it kills all its processes, as our own death does.
    job: Job,
}

impl Process {
    pub(crate) fn start(
        line: &str,
        folder: &Path,
        environment: &BTreeMap<OsString, OsString>,
        confinement: Option<&Confinement>,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (input, mut go_ahead) = io::pipe()?;
        let mut command = Command::new(bash()?);
        command
            .args(["-c", SCRIPT])
            .current_dir(folder)
            .creation_flags(NO_WINDOW)
            .kill_on_drop(true);
        command.env_clear().envs(environment).env("HANDLOOP_LINE", line);
        command.stdin(input).stdout(writer.try_clone()?).stderr(writer);
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        let shell = match confinement {
            Some(confinement) => confinement.spawn(command)?,
            None => command.spawn()?,
        };
        let handle = shell.raw_handle().ok_or_else(|| io::Error::other("it has no handle"))?;
        job.assign_process(handle as isize)?;
        go_ahead.write_all(b"\n")?;

        let (sender, output) = mpsc::channel(4);
        thread::Builder::new().spawn(move || relay(reader, &sender))?;
        Ok(Self { shell, output, job })
    }

    /// Passes on its output until it ends by itself, or is killed when `stop` comes.
    pub(crate) async fn watch(
        self,
        stop: impl Future<Output = ()>,
        sink: &mut Sink<'_>,
    ) -> io::Result<Ending> {
        let Self { mut shell, mut output, job } = self;
        let ended = async {
            tokio::select! {
                status = shell.wait() => status,
                () = read_all(&mut output, sink) => shell.wait().await,
            }
        };
        let was_stopped = tokio::select! {
            status = ended => status.map(|_| false)?,
            () = stop => true,
        };
        let left_running = timeout(LINGER, read_all(&mut output, sink)).await.is_err();
        drop(job);
        Ok(Ending { status: shell.wait().await?, was_stopped, left_running })
    }
}

/// The `bash` on the `PATH` can be that of WSL, which runs in another system. So it is found beside git, or
/// where Scoop says that git is. `bin/bash.exe` only launches this one, which could then miss its job.
fn bash() -> io::Result<PathBuf> {
    let git = which::which_global("git").unwrap_or_default();
    let scoop = PathBuf::from(std::env::var_os("GIT_INSTALL_ROOT").unwrap_or_default());
    let folders = git.ancestors().skip(1).take(3).chain([scoop.as_path()]);
    let folders =
        folders.filter(|folder| folder.is_absolute() && folder.join("cmd/git.exe").is_file());
    let found = folders.map(|folder| folder.join("usr/bin/bash.exe")).find(|bash| bash.is_file());
    found.ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::NotFound,
            "commands need Git for Windows, which is not on the PATH",
        )
    })
}

/// The runtime cannot wait on such a pipe, so a thread does.
fn relay(mut pipe: PipeReader, sender: &mpsc::Sender<Vec<u8>>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer)
        && sender.blocking_send(buffer[..count].into()).is_ok()
    {}
}

async fn read_all(output: &mut mpsc::Receiver<Vec<u8>>, sink: &mut Sink<'_>) {
    while let Some(bytes) = output.recv().await {
        sink(&bytes);
    }
}
