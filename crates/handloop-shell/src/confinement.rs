use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{sandbox::Sandbox, sweep::DropElsewhere};

/// A sandbox that the kernel has accepted.
pub(crate) struct Confinement {
    #[cfg(target_os = "linux")]
    pub(crate) ruleset: landlock::RulesetCreated,
    /// They steer programs to the private folder.
    pub(crate) variables: Vec<(OsString, OsString)>,
    _private_folder: DropElsewhere<TempDir>,
    /// Whether commands can read the repository around the root.
    shows_repository: bool,
    sandbox: Sandbox,
}

impl Confinement {
    #[cfg(target_os = "linux")]
    pub(crate) fn new(root: &Path, sandbox: Sandbox) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;

        use crate::{development, landlock, repository::Surroundings};

        let mode = std::fs::Permissions::from_mode(0o700);
        let private = tempfile::Builder::new().prefix("handloop-").permissions(mode).tempdir()?;
        // The real home is out of reach, and programs fail on that more than on an empty one.
        let mut variables =
            Vec::from(["HOME", "TMPDIR"].map(|name| (name.into(), private.path().into())));
        let mut around = Surroundings::default();
        if sandbox.is_for_development {
            around = Surroundings::of(root)?;
            variables.extend(development::variables(private.path(), around.top.as_deref()));
            development::copy_git_settings(root, private.path())?;
        }
        Ok(Self {
            ruleset: landlock::ruleset(&sandbox, [root, private.path()], &around)?,
            variables,
            _private_folder: DropElsewhere::new(private),
            shows_repository: around.top.is_some(),
            sandbox,
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn new(_: &Path, _: Sandbox) -> io::Result<Self> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "the sandbox needs Landlock, which only Linux has",
        ))
    }

    /// The rules, for the model.
    pub(crate) fn rules(&self) -> String {
        let Sandbox { readable, writable, ports, any_tcp, .. } = &self.sandbox;
        let also = |paths: &[PathBuf]| {
            paths.iter().map(|path| format!(", {}", path.display())).collect::<String>()
        };
        let network = match (any_tcp, ports.as_slice()) {
            (true, _) => String::new(),
            (false, []) => ", and use no network".into(),
            (false, ports) => format!(", and use only the TCP ports {ports:?}"),
        };
        let repository = if self.shows_repository {
            ", the repository around it but for ignored files and secrets,"
        } else {
            ""
        };
        format!(
            "A sandbox lets it write only in the project{} and $TMPDIR, read only those{}{repository} and the system's files{network}.",
            also(writable),
            also(readable)
        )
    }
}
