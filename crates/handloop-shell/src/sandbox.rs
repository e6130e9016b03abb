use std::path::PathBuf;

/// What a [sandboxed](crate::Shell::sandboxed) command may do.
///
/// To begin with, it can write only under the root and a private temporary folder, read only those
/// and the system's and toolchains' folders, and neither open nor accept a TCP connection.
///
/// It does **not** protect anything under the root, `.env` and `.git` included, stop UDP, or limit
/// memory, processes or disk space. `docs/shell.md` has the whole list.
///
/// ```
/// use handloop::AnyTool;
/// use handloop_shell::{Sandbox, Shell};
///
/// let sandbox = Sandbox::new().allow_reading("/usr/share").allow_tcp_port(5432);
/// match Shell::sandboxed(".", sandbox) {
///     Ok(shell) => assert!(AnyTool::from(shell).definition().description().contains("5432")),
///     Err(why) => assert_eq!(why.kind(), std::io::ErrorKind::Unsupported),
/// }
/// ```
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
