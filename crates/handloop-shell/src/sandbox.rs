use std::path::PathBuf;

/// What a [sandboxed](crate::Shell::sandboxed) command may do.
///
/// To begin with, it can write only under the root and a private temporary folder, read only those
/// and the system's and toolchains' folders, and neither open nor accept a TCP connection. From Linux
/// 7.2 it cannot use UDP either.
///
/// It does **not** protect anything under the root, `.env` and `.git` included, or limit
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
    pub(crate) any_udp: bool,
    pub(crate) is_for_development: bool,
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

    /// Lets commands listen on this TCP port, and connect to it on any host. They can then look up
    /// names too, on UDP port 53.
    pub fn allow_tcp_port(mut self, port: u16) -> Self {
        self.ports.push(port);
        self
    }

    /// Lets commands use TCP freely, and UDP too.
    pub fn allow_tcp(mut self) -> Self {
        self.any_tcp = true;
        self.allow_udp()
    }

    /// Lets commands use UDP freely.
    pub fn allow_udp(mut self) -> Self {
        self.any_udp = true;
        self
    }

    /// Lets a developer's usual commands work. They get your git identity and shared memory. They can
    /// read the repository or Cargo workspace around the root, but for its ignored files and common
    /// secrets; its history and its remotes' URLs are readable. They can write the workspace's
    /// `Cargo.lock`, and in a worktree what a commit needs, but not the repository's hooks or settings.
    pub fn allow_development(mut self) -> Self {
        self.is_for_development = true;
        self
    }
}
