use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::sandbox::Sandbox;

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
            paths.iter().map(|path| format!(", {}", path.display())).collect::<String>()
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
