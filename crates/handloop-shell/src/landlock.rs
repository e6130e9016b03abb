//! Turns a [`Sandbox`] into Landlock rules, and puts a process under them.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::{environment, repository::Surroundings, sandbox::Sandbox};

/// From this version on, files can be moved between folders.
const REQUIRED: ABI = ABI::V2;
/// What newer kernels add up to here is used where it is there. Elsewhere seccomp stands in for it.
const WANTED: ABI = ABI::V10;

const SYSTEM: [&str; 12] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
    "/run/systemd/resolve",
];
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// POSIX semaphores are files here, and Python's `multiprocessing` needs them.
pub(crate) const SHARED_MEMORY: &str = "/dev/shm";
const DNS_PORT: u16 = 53;

/// What this kernel's Landlock can keep inside the sandbox, beyond files.
#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) confines_signals: bool,
    pub(crate) confines_unix_sockets: bool,
}

impl Kernel {
    pub(crate) fn probe() -> Self {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        Self {
            confines_signals: strict().scope(Scope::Signal).is_ok(),
            confines_unix_sockets: strict().handle_access(AccessFs::ResolveUnix).is_ok(),
        }
    }
}

pub(crate) fn ruleset(
    sandbox: &Sandbox,
    own: [&Path; 2],
    around: &Surroundings,
) -> io::Result<RulesetCreated> {
    // Landlock's helper passes over a missing path, which is right only for our own guesses.
    for path in sandbox.readable.iter().chain(&sandbox.writable) {
        let missing = |why: io::Error| {
            io::Error::new(why.kind(), format!("cannot allow {}: {why}", path.display()))
        };
        path.metadata().map_err(missing)?;
    }
    build(sandbox, own, around).map_err(|why| {
        let version = if ports(sandbox).is_empty() { "5.19" } else { "6.7 for a rule on ports," };
        let message = format!("this kernel cannot enforce the sandbox, which needs Linux {version} with Landlock enabled: {why}");
        io::Error::new(io::ErrorKind::Unsupported, message)
    })
}

fn build(
    sandbox: &Sandbox,
    own: [&Path; 2],
    around: &Surroundings,
) -> Result<RulesetCreated, RulesetError> {
    let tcp = AccessNet::BindTcp | AccessNet::ConnectTcp;
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset = ruleset.handle_access(AccessFs::from_all(REQUIRED))?;
    // Without any port, seccomp gives the command no TCP socket.
    let ports = ports(sandbox);
    if !ports.is_empty() {
        ruleset = ruleset.handle_access(tcp)?;
    }
    ruleset = ruleset.set_compatibility(CompatLevel::BestEffort);
    ruleset = ruleset.handle_access(AccessFs::from_all(WANTED))?.scope(Scope::from_all(WANTED))?;

    let read = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    // A device node of its own making would be a way to any disk.
    let write = AccessFs::from_all(WANTED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let mut port_rules: Vec<_> = ports.iter().map(|port| NetPort::new(*port, tcp)).collect();
    if !ports.is_empty() {
        port_rules.push(NetPort::new(DNS_PORT, AccessNet::ConnectTcp));
    }
    let mut ruleset = ruleset.create()?;
    if sandbox.is_for_development {
        // Without a listing, other programs' segments cannot be found but by their names.
        let unlisted = AccessFs::MakeReg
            | AccessFs::ReadFile
            | AccessFs::WriteFile
            | AccessFs::Truncate
            | AccessFs::RemoveFile;
        ruleset = ruleset.add_rules(path_beneath_rules([SHARED_MEMORY], unlisted))?;
    }
    ruleset
        .add_rules(path_beneath_rules(&around.top, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&around.readable, read))?
        .add_rules(path_beneath_rules(&around.writable, write))?
        .add_rules(path_beneath_rules(system(), read))?
        .add_rules(path_beneath_rules(&sandbox.readable, read))?
        .add_rules(path_beneath_rules(DEVICES, write))?
        .add_rules(path_beneath_rules(own, write))?
        .add_rules(path_beneath_rules(&sandbox.writable, write))?
        .add_rules(port_rules.into_iter().map(Ok::<_, RulesetError>))
}

/// The only TCP ports that are allowed, if some are and others are not.
fn ports(sandbox: &Sandbox) -> &[u16] {
    if sandbox.any_tcp { &[] } else { &sandbox.ports }
}

/// The system's and toolchains' folders and the `bin` folders on the `PATH`, but not Cargo's credentials.
pub(crate) fn system() -> Vec<PathBuf> {
    let programs = |folder: &PathBuf| folder.is_absolute() && folder.ends_with("bin");
    let mut paths: Vec<_> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(programs).collect();
    paths.extend(SYSTEM.map(PathBuf::from));
    for (name, folder) in environment::toolchains() {
        match name {
            "CARGO_HOME" => paths.extend(
                ["bin", "git", "registry", "config", "config.toml"].map(|part| folder.join(part)),
            ),
            _ => paths.push(folder),
        }
    }
    paths
}

/// Confines the calling thread. This also runs between fork and exec, so it only makes system calls.
pub(crate) fn enter(ruleset: RulesetCreated) -> io::Result<()> {
    // The superuser's other powers reach around Landlock, to the host's environment for one.
    let for_files = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::CHOWN;
    let mut powers = capabilities(None)?;
    for set in [&mut powers.effective, &mut powers.permitted, &mut powers.inheritable] {
        *set &= for_files;
    }
    set_capabilities(None, powers)?;
    match ruleset.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}
