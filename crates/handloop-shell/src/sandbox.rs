use std::path::PathBuf;

use handloop_hidden::Hidden;

/// What a [sandboxed](crate::Shell::sandboxed) command may do.
///
/// To begin with, it can change only what is under the root and a private temporary folder, read only
/// those and the system's and toolchains' folders, and use no network. It cannot open a [hidden](Hidden)
/// file such as `.env`, or change git's hooks and settings.
///
/// It can change or delete the rest of the project, and has no limit on memory, processes or disk space.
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
    pub(crate) hidden: Hidden,
}

impl Sandbox {
    /// The strictest sandbox.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hides these files in place of the usual ones. Give it the file tools' list, which is
    /// `workspace.hidden()`, so that what you hide or reveal there holds for commands too.
    pub fn with_hidden(mut self, hidden: Hidden) -> Self {
        self.hidden = hidden;
        self
    }

    /// Lets commands open the hidden files that match a pattern in `.gitignore` syntax, such as a test's
    /// keys. With `.git`, they can read and change all of git's own files.
    pub fn reveal(mut self, pattern: &str) -> Self {
        self.hidden = self.hidden.reveal(pattern);
        self
    }

    /// Lets commands read and run a file, or all under a folder that is not hidden.
    pub fn allow_reading(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Lets commands read and change a file, or all under a folder that is not hidden.
    pub fn allow_writing(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Lets commands listen on this TCP port, and connect to it on any host. They can then look up
    /// names too, on TCP port 53. This needs Linux 6.7.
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
    /// read the repository or Cargo workspace around the root and its history, but for its ignored and
    /// hidden files. They can write the workspace's `Cargo.lock`, and in a worktree what a commit needs.
    pub fn allow_development(mut self) -> Self {
        self.is_for_development = true;
        self
    }
}
