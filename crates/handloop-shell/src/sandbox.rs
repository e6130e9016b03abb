use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

/// What a [sandboxed](crate::Shell::sandboxed) command may do.
///
/// To begin with, it can write only under the root and a private temporary folder, read only those
/// and the system's and toolchains' folders, and neither open nor accept a TCP connection.
///
/// It does **not** protect anything under the root, `.env` and `.git` included, stop UDP, or limit
/// memory, processes or disk space. `docs/shell.md` has the whole list.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Sandbox {
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) ports: Vec<u16>,
    pub(crate) any_tcp: bool,
}

impl Sandbox {
    /// The strictest sandbox.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets commands read and run a file, or all under a folder.
    pub fn allow_reading(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Lets commands read and change a file, or all under a folder.
    pub fn allow_writing(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Lets commands listen on this TCP port, and connect to it on any host.
    pub fn allow_tcp_port(mut self, port: u16) -> Self {
        self.ports.push(port);
        self
    }

    /// Lets commands use TCP freely.
    pub fn allow_tcp(mut self) -> Self {
        self.any_tcp = true;
        self
    }
}

/// A sandbox that the kernel has accepted.
pub(crate) struct Confinement {
    #[cfg(target_os = "linux")]
    pub(crate) ruleset: landlock::RulesetCreated,
    temporary: TempDir,
    sandbox: Sandbox,
}

impl Confinement {
    #[cfg(target_os = "linux")]
    pub(crate) fn new(root: &Path, sandbox: Sandbox) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        let temporary =
            tempfile::Builder::new().prefix("handloop-").permissions(private).tempdir()?;
        let ruleset = crate::landlock::ruleset(&sandbox, [root, temporary.path()])?;
        Ok(Self { ruleset, temporary, sandbox })
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn new(_: &Path, _: Sandbox) -> io::Result<Self> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "the sandbox needs Landlock, which only Linux has",
        ))
    }

    pub(crate) fn temporary(&self) -> &Path {
        self.temporary.path()
    }

    /// The rules, for the model.
    pub(crate) fn rules(&self) -> String {
        let Sandbox { readable, writable, ports, any_tcp } = &self.sandbox;
        let also = |paths: &[PathBuf]| {
            paths.iter().map(|it| format!(", {}", it.display())).collect::<String>()
        };
        let network = match (any_tcp, ports.as_slice()) {
            (true, _) => String::new(),
            (false, []) => ", and use no network".into(),
            (false, ports) => format!(", and use only the TCP ports {ports:?}"),
        };
        format!(
            "A sandbox lets it write only in the project{} and $TMPDIR, read only those{} and the system's files{network}.",
            also(writable),
            also(readable)
        )
    }
}
