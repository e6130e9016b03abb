//! Follows a path as the kernel would for the caller, to a place with no symlink on the way.

use std::{
    ffi::{OsStr, OsString},
    fs,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Component, Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, Mode, OFlags},
    io::Errno,
};

use super::{
    caller::{self, Caller},
    calls::Named,
    listener::errno,
};

/// As many as the kernel follows.
const MAX_LINKS: u8 = 40;

/// What a call does with a symlink at the end of its path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Follow,
    /// It is followed only if a slash comes after it.
    Keep,
    /// The call makes or removes the name itself.
    Entry,
}

pub(super) struct Place {
    /// Absolute. Only its last part can be a symlink, or be missing.
    pub(super) path: PathBuf,
    /// A final `/` or `/.`, which changes what the kernel accepts.
    ending: &'static str,
    /// A pipe or a deleted file, which has no path but the one through this handle.
    pub(super) unnamed: Option<OwnedFd>,
}

impl Place {
    pub(super) fn of(named: Named, end: End, caller: &Caller) -> Result<Self, Errno> {
        let start = match named.folder {
            libc::AT_FDCWD => PathBuf::from(format!("/proc/{}/cwd", caller.thread)),
            file => format!("/proc/{}/fd/{file}", caller.thread).into(),
        };
        if named.address == 0 && named.folder != libc::AT_FDCWD {
            return walk(&start, End::Follow, caller);
        }
        let text = caller.text(named.address)?;
        if text.is_empty() {
            if named.flags.contains(AtFlags::EMPTY_PATH) {
                return walk(&start, End::Follow, caller);
            }
            return Err(Errno::NOENT);
        }
        let last = text.as_bytes().rsplit(|byte| *byte == b'/').find(|name| !name.is_empty());
        let (ending, end) = match last {
            Some(b"." | b"..") => ("/.", End::Follow),
            _ if !text.as_bytes().ends_with(b"/") => ("", end),
            _ if end == End::Entry => ("/", End::Entry),
            _ => ("/", End::Follow),
        };
        Ok(Self { ending, ..walk(&start.join(text), end, caller)? })
    }

    /// The path to give the kernel.
    pub(super) fn written(&self) -> OsString {
        let mut written = self.path.clone().into_os_string();
        written.push(self.ending);
        written
    }

    fn named(path: PathBuf) -> Self {
        Self { path, ending: "", unnamed: None }
    }
}

fn walk(path: &Path, end: End, caller: &Caller) -> Result<Place, Errno> {
    let mut real = PathBuf::from("/");
    let mut ahead: Vec<OsString> = names_backwards(path).collect();
    let mut links = 0;
    while let Some(name) = ahead.pop() {
        if name == ".." {
            real.pop();
            continue;
        }
        real.push(&name);
        if ahead.is_empty() && end != End::Follow {
            break;
        }
        let target = match read_link(&real, caller) {
            Ok(target) => target,
            Err(Errno::INVAL) => continue,
            Err(Errno::NOENT) if ahead.is_empty() => break,
            Err(errno) => return Err(errno),
        };
        if let Some(handle) = unnamed(&real, &target)? {
            if !ahead.is_empty() {
                return Err(Errno::NOENT);
            }
            return Ok(Place { path: path_through(&handle), ending: "", unnamed: Some(handle) });
        }
        links += 1;
        if links > MAX_LINKS {
            return Err(Errno::LOOP);
        }
        real.pop();
        if target.is_absolute() {
            real = "/".into();
        }
        ahead.extend(names_backwards(&target));
    }
    Ok(Place::named(real))
}

fn names_backwards(path: &Path) -> impl Iterator<Item = OsString> {
    let is_name = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(is_name).map(|part| part.as_os_str().into())
}

/// Where a symlink leads for the caller.
fn read_link(path: &Path, caller: &Caller) -> Result<PathBuf, Errno> {
    if path == "/proc/self" {
        return Ok(caller.process()?.into());
    }
    if path == "/proc/thread-self" {
        return Ok(format!("{}/task/{}", caller.process()?, caller.thread).into());
    }
    if path.parent() == Some("/proc".as_ref()) && process_of(path).is_some_and(caller::is_host) {
        return Err(Errno::ACCESS);
    }
    fs::read_link(path).map_err(errno)
}

/// The process that a path under `/proc` is about.
pub(super) fn process_of(path: &Path) -> Option<u32> {
    path.strip_prefix("/proc").ok()?.iter().next().and_then(OsStr::to_str)?.parse().ok()
}

/// A handle on what a process has open, if `link` is such a file and `target` is no path to it.
fn unnamed(link: &Path, target: &Path) -> Result<Option<OwnedFd>, Errno> {
    let is_deleted = target.as_os_str().as_bytes().ends_with(b" (deleted)");
    if process_of(link).is_none() || (target.is_absolute() && !is_deleted) {
        return Ok(None);
    }
    // The process can put another file under that number at any time, so only the handle is believed.
    let handle = rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let has_path = fs::read_link(path_through(&handle)).map_err(errno)?.is_absolute();
    if has_path && rustix::fs::fstat(&handle)?.st_nlink > 0 {
        return Ok(None);
    }
    Ok(Some(handle))
}

pub(super) fn path_through(handle: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}
