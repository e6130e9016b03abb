//! The kernel's side of the broker: requests in, and replies out.
#![expect(unsafe_code, reason = "no safe crate has seccomp's requests without a C library")]

use std::os::fd::{AsRawFd, OwnedFd};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

pub(super) struct Listener(OwnedFd);

/// A system call that waits for its reply.
pub(super) struct Request {
    pub(super) id: u64,
    pub(super) thread: u32,
    pub(super) number: libc::c_long,
    pub(super) arguments: [u64; 6],
}

pub(super) enum Reply {
    Done,
    /// The call returns this file.
    Opened {
        file: OwnedFd,
        closes_on_exec: bool,
    },
    /// The kernel makes the call after all. That is safe only if the decision rests on no memory.
    GoOn,
}

impl Listener {
    pub(super) fn new(listener: OwnedFd) -> Self {
        Self(listener)
    }

    /// Waits for a request. `None` once no process is left that could make one.
    pub(super) fn next(&self) -> Option<Request> {
        loop {
            let mut watched = [PollFd::new(&self.0, PollFlags::IN)];
            match poll(&mut watched, None) {
                Err(Errno::INTR) => continue,
                Ok(_) if watched[0].revents().contains(PollFlags::IN) => {}
                _ => return None,
            }
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut notice = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: this request fills in one `seccomp_notif`, and that is what it is given.
            let status = unsafe {
                libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice)
            };
            // It fails if the caller was killed in the meantime.
            if status == 0 {
                let (number, arguments) = (notice.data.nr.into(), notice.data.args);
                return Some(Request { id: notice.id, thread: notice.pid, number, arguments });
            }
        }
    }

    pub(super) fn reply(&self, id: u64, reply: Result<Reply, Errno>) {
        let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        match reply {
            Ok(Reply::Done) => {}
            Ok(Reply::GoOn) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Reply::Opened { file, closes_on_exec }) => {
                let flags = if closes_on_exec { libc::O_CLOEXEC } else { 0 };
                match self.hand_over(id, file, flags) {
                    Ok(number) => response.val = number.into(),
                    Err(errno) => response.error = -errno.raw_os_error(),
                }
            }
            Err(errno) => response.error = -errno.raw_os_error(),
        }
        // SAFETY: this request reads one `seccomp_notif_resp`, and that is what it is given.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response);
        }
    }

    /// Gives the caller a file, and returns its number there. Our copy is closed before the caller goes
    /// on, since a program that anyone has open for writing cannot be run.
    fn hand_over(&self, id: u64, file: OwnedFd, flags: i32) -> Result<i32, Errno> {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, flags as u32);
        let addition = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: this request reads one `seccomp_notif_addfd`, and the file in it is open.
        let number = unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const addition)
        };
        if number < 0 {
            return Err(errno(std::io::Error::last_os_error()));
        }
        Ok(number)
    }
}

pub(super) fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
