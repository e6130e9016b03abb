//! What the broker reads from the thread that made a call.

use std::{
    ffi::OsString,
    fs::{self, File},
    os::unix::{ffi::OsStringExt, fs::FileExt},
    path::Path,
};

use rustix::{
    fs::{Mode, Timespec, Timestamps, UTIME_NOW},
    io::Errno,
};

use super::listener::errno;

pub(super) struct Caller {
    pub(super) thread: u32,
}

impl Caller {
    /// The path at this address.
    pub(super) fn text(&self, address: u64) -> Result<OsString, Errno> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        // A read stops at the end of what is mapped.
        let count = self.memory()?.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes
            .truncate(bytes[..count].iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?);
        Ok(OsString::from_vec(bytes))
    }

    /// The two times at this address, where 0 means now.
    pub(super) fn times(&self, address: u64) -> Result<Timestamps, Errno> {
        let mut numbers = [0, UTIME_NOW, 0, UTIME_NOW].map(i64::to_ne_bytes);
        if address != 0 {
            let read = self.memory()?.read_exact_at(numbers.as_flattened_mut(), address);
            read.map_err(|_| Errno::FAULT)?;
        }
        let [access, access_ns, change, change_ns] = numbers.map(i64::from_ne_bytes);
        Ok(Timestamps {
            last_access: Timespec { tv_sec: access, tv_nsec: access_ns },
            last_modification: Timespec { tv_sec: change, tv_nsec: change_ns },
        })
    }

    /// The mode of a file that it creates.
    pub(super) fn masked(&self, mode: u64) -> Result<Mode, Errno> {
        let mask = u32::from_str_radix(&self.status("Umask:")?, 8).map_err(|_| Errno::IO)?;
        Ok(Mode::from_raw_mode(mode as u32 & !mask))
    }

    /// The id of its process, as a name in `/proc`.
    pub(super) fn process(&self) -> Result<String, Errno> {
        self.status("Tgid:")
    }

    fn status(&self, label: &str) -> Result<String, Errno> {
        let status = fs::read(format!("/proc/{}/status", self.thread)).map_err(errno)?;
        let status = String::from_utf8_lossy(&status);
        let value = status.lines().find_map(|line| line.strip_prefix(label));
        Ok(value.ok_or(Errno::IO)?.trim().into())
    }

    fn memory(&self) -> Result<File, Errno> {
        File::open(format!("/proc/{}/mem", self.thread)).map_err(errno)
    }
}

/// Whether this is one of our own threads. The kernel lets a process see all of itself, whatever
/// Landlock says, so the broker must not look there for a command.
pub(super) fn is_host(id: u32) -> bool {
    Path::new(&format!("/proc/self/task/{id}")).exists()
}

/// Whether this process is not the command's. Landlock keeps the broker from looking into any other.
pub(super) fn is_stranger(id: u32) -> bool {
    let looked = fs::read_link(format!("/proc/{id}/cwd"));
    is_host(id) || looked.is_err_and(|why| errno(why) == Errno::ACCESS)
}
