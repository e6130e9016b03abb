//! The system calls that go to the broker, and what their arguments mean.

use libc::{AT_EMPTY_PATH, AT_FDCWD, c_long};
use rustix::fs::{AtFlags, OFlags, RenameFlags};

/// A path as a system call names it.
#[derive(Clone, Copy)]
pub(super) struct Named {
    /// The open folder in which it starts.
    pub(super) folder: i32,
    /// Where its text is in the caller's memory. With 0, `folder` is itself the file.
    pub(super) address: u64,
    pub(super) flags: AtFlags,
}

#[derive(Clone, Copy)]
pub(super) enum Call {
    Open { path: Named, flags: OFlags, mode: u64 },
    Truncate { path: Named, length: u64 },
    MakeFolder { path: Named, mode: u64 },
    MakeNode { path: Named, mode: u64 },
    Symlink { path: Named, target: u64 },
    Link { from: Named, to: Named },
    Rename { from: Named, to: Named, flags: RenameFlags },
    Remove { path: Named },
    SetMode { path: Named, mode: u64 },
    SetOwner { path: Named, user: u64, group: u64 },
    SetTimes { path: Named, times: u64 },
    Signal { process: i32 },
}

type Table = &'static [(c_long, fn([u64; 6]) -> Call)];

#[rustfmt::skip]
pub(super) const ON_FILES: Table = &[
    (libc::SYS_openat, |[folder, path, flags, mode, ..]| open(at(folder, path, 0), flags, mode)),
    (libc::SYS_truncate, |[path, length, ..]| Call::Truncate { path: here(path, 0), length }),
    (libc::SYS_mkdirat, |[folder, path, mode, ..]| Call::MakeFolder { path: at(folder, path, 0), mode }),
    (libc::SYS_mknodat, |[folder, path, mode, ..]| Call::MakeNode { path: at(folder, path, 0), mode }),
    (libc::SYS_symlinkat, |[target, folder, path, ..]| Call::Symlink { path: at(folder, path, 0), target }),
    (libc::SYS_linkat, |[old, from, new, to, flags, _]| Call::Link { from: at(old, from, flags), to: at(new, to, 0) }),
    (libc::SYS_renameat2, |[old, from, new, to, flags, _]| rename(at(old, from, 0), at(new, to, 0), flags)),
    (libc::SYS_unlinkat, |[folder, path, flags, ..]| Call::Remove { path: at(folder, path, flags) }),
    (libc::SYS_fchmod, |[file, mode, ..]| Call::SetMode { path: opened(file), mode }),
    (libc::SYS_fchmodat, |[folder, path, mode, ..]| Call::SetMode { path: at(folder, path, 0), mode }),
    (libc::SYS_fchown, |[file, user, group, ..]| Call::SetOwner { path: opened(file), user, group }),
    (libc::SYS_fchownat, |[folder, path, user, group, flags, _]| Call::SetOwner { path: at(folder, path, flags), user, group }),
    (libc::SYS_utimensat, |[folder, path, times, flags, ..]| Call::SetTimes { path: at(folder, path, flags), times }),
    #[cfg(target_arch = "aarch64")]
    (38, |[old, from, new, to, ..]| rename(at(old, from, 0), at(new, to, 0), 0)),
];

/// The older forms of the same calls, which newer processors never had.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
pub(super) const OLDER_ON_FILES: Table = &[
    (libc::SYS_open, |[path, flags, mode, ..]| open(here(path, 0), flags, mode)),
    (libc::SYS_creat, |[path, mode, ..]| open(here(path, 0), (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64, mode)),
    (libc::SYS_mkdir, |[path, mode, ..]| Call::MakeFolder { path: here(path, 0), mode }),
    (libc::SYS_mknod, |[path, mode, ..]| Call::MakeNode { path: here(path, 0), mode }),
    (libc::SYS_symlink, |[target, path, ..]| Call::Symlink { path: here(path, 0), target }),
    (libc::SYS_link, |[from, to, ..]| Call::Link { from: here(from, 0), to: here(to, 0) }),
    (libc::SYS_rename, |[from, to, ..]| rename(here(from, 0), here(to, 0), 0)),
    (libc::SYS_renameat, |[old, from, new, to, ..]| rename(at(old, from, 0), at(new, to, 0), 0)),
    (libc::SYS_unlink, |[path, ..]| Call::Remove { path: here(path, 0) }),
    (libc::SYS_rmdir, |[path, ..]| Call::Remove { path: here(path, libc::AT_REMOVEDIR) }),
    (libc::SYS_chmod, |[path, mode, ..]| Call::SetMode { path: here(path, 0), mode }),
    (libc::SYS_chown, |[path, user, group, ..]| Call::SetOwner { path: here(path, 0), user, group }),
    (libc::SYS_lchown, |[path, user, group, ..]| Call::SetOwner { path: here(path, libc::AT_SYMLINK_NOFOLLOW), user, group }),
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const OLDER_ON_FILES: Table = &[];

/// These come to the broker only where Landlock does not confine signals.
pub(super) const SIGNALS: Table = &[
    (libc::SYS_kill, signal),
    (libc::SYS_tkill, signal),
    (libc::SYS_tgkill, signal),
    (libc::SYS_rt_sigqueueinfo, signal),
    (libc::SYS_rt_tgsigqueueinfo, signal),
];

impl Call {
    pub(super) fn read(number: c_long, arguments: [u64; 6]) -> Option<Self> {
        let mut all = ON_FILES.iter().chain(OLDER_ON_FILES).chain(SIGNALS);
        let (_, read) = all.find(|(known, _)| *known == number)?;
        Some(read(arguments))
    }

    /// Whether it can make a path lead somewhere else than before.
    pub(super) fn redirects(self) -> bool {
        matches!(self, Self::Symlink { .. } | Self::Link { .. } | Self::Rename { .. })
    }
}

fn at(folder: u64, address: u64, flags: u64) -> Named {
    Named { folder: folder as i32, address, flags: AtFlags::from_bits_retain(flags as u32) }
}

fn here(address: u64, flags: i32) -> Named {
    at(AT_FDCWD as u64, address, flags as u64)
}

fn opened(file: u64) -> Named {
    at(file, 0, AT_EMPTY_PATH as u64)
}

fn open(path: Named, flags: u64, mode: u64) -> Call {
    Call::Open { path, flags: OFlags::from_bits_retain(flags as u32), mode }
}

fn rename(from: Named, to: Named, flags: u64) -> Call {
    Call::Rename { from, to, flags: RenameFlags::from_bits_retain(flags as u32) }
}

fn signal([process, ..]: [u64; 6]) -> Call {
    Call::Signal { process: process as i32 }
}
