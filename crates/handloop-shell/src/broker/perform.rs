//! Makes each call that the policy allows.

use std::{
    fs::{self, File},
    io::{Seek, Write},
    os::{fd::OwnedFd, unix::fs::FileTypeExt},
    path::Path,
    sync::{Arc, PoisonError, RwLock, Weak},
    thread,
};

use rustix::{
    fs::{self as sys, AtFlags, CWD, FileType, Gid, MemfdFlags, Mode, OFlags, RenameFlags, Uid},
    io::Errno,
};

use super::{
    caller::{self, Caller},
    calls::{Call, Named},
    listener::{Listener, Reply, Request, errno},
    place::{self, End, Place},
};
use crate::{
    git_settings,
    policy::{Guard, Kind, Policy},
};

/// Two commands can share a folder. Neither may redirect a path between the other's check and its call.
static PATHS: RwLock<()> = RwLock::new(());

pub(super) struct Broker {
    listener: Arc<Listener>,
    policy: Arc<Policy>,
    /// The named pipes whose opening waits for their other end.
    awaited_pipes: Vec<Weak<OwnedFd>>,
}

/// `None` if another thread will reply.
type Outcome = Result<Option<Reply>, Errno>;

impl Broker {
    pub(super) fn new(listener: Listener, policy: Arc<Policy>) -> Self {
        Self { listener: Arc::new(listener), policy, awaited_pipes: Vec::new() }
    }

    pub(super) fn serve(mut self) {
        while let Some(request) = self.listener.next() {
            if let Some(reply) = self.handle(&request).transpose() {
                self.listener.reply(request.id, reply);
            }
        }
        // Opening both ends of a pipe frees the thread that waits for either.
        for pipe in self.awaited_pipes.iter().filter_map(Weak::upgrade) {
            let both_ends = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let _ = sys::open(place::path_through(&pipe), both_ends, Mode::empty());
        }
    }

    fn handle(&mut self, request: &Request) -> Outcome {
        let call = Call::read(request.number, request.arguments).ok_or(Errno::NOSYS)?;
        if call.redirects() {
            let _alone = PATHS.write().unwrap_or_else(PoisonError::into_inner);
            return self.perform(call, request);
        }
        let _steady = PATHS.read().unwrap_or_else(PoisonError::into_inner);
        self.perform(call, request)
    }

    fn perform(&mut self, call: Call, request: &Request) -> Outcome {
        let caller = &Caller { thread: request.thread };
        match call {
            Call::Signal { process } => return signal(process),
            Call::Open { path, flags, mode } => {
                return self.open(path, flags, mode, caller, request.id);
            }
            Call::Truncate { path, length } => {
                let place = self.existing(path, End::Follow, caller)?;
                let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
                sys::ftruncate(sys::open(place.written(), flags, Mode::empty())?, length)?;
            }
            Call::MakeFolder { path, mode } => {
                sys::mkdir(
                    self.new_entry(path, Kind::Folder, caller)?.written(),
                    caller.masked(mode)?,
                )?;
            }
            Call::MakeNode { path, mode } => {
                let place = self.new_entry(path, Kind::File, caller)?;
                let kind = FileType::from_raw_mode(mode as u32);
                sys::mknodat(CWD, place.written(), kind, caller.masked(mode)?, 0)?;
            }
            Call::Symlink { path, target } => {
                sys::symlink(
                    caller.text(target)?,
                    self.new_entry(path, Kind::Link, caller)?.written(),
                )?;
            }
            Call::Link { from, to } => self.link(from, to, caller)?,
            Call::Rename { from, to, flags } => self.rename(from, to, flags, caller)?,
            Call::Remove { path } => {
                sys::unlinkat(CWD, self.existing(path, End::Entry, caller)?.written(), path.flags)?;
            }
            Call::SetMode { path, mode } => {
                let place = self.existing(path, End::Follow, caller)?;
                sys::chmod(place.written(), Mode::from_raw_mode(mode as u32))?;
            }
            Call::SetOwner { path, user, group } => {
                let place = self.existing(path, end_by_flags(path), caller)?;
                let given = |id: u64| Some(id as u32).filter(|id| *id != u32::MAX);
                let (user, group) =
                    (given(user).map(Uid::from_raw), given(group).map(Gid::from_raw));
                sys::chownat(CWD, place.written(), user, group, as_found(&place))?;
            }
            Call::SetTimes { path, times } => {
                let place = self.existing(path, end_by_flags(path), caller)?;
                sys::utimensat(CWD, place.written(), &caller.times(times)?, as_found(&place))?;
            }
        }
        Ok(Some(Reply::Done))
    }

    fn open(&mut self, path: Named, flags: OFlags, mode: u64, caller: &Caller, id: u64) -> Outcome {
        // Such a handle reads nothing, and each call that could use it comes here.
        if flags.contains(OFlags::PATH) {
            return Ok(Some(Reply::GoOn));
        }
        let keeps_link =
            flags.contains(OFlags::NOFOLLOW) || flags.contains(OFlags::CREATE | OFlags::EXCL);
        let place = Place::of(path, if keeps_link { End::Keep } else { End::Follow }, caller)?;
        let creates = flags.contains(OFlags::CREATE) || flags.contains(OFlags::TMPFILE);
        let mode = if creates { caller.masked(mode)? } else { Mode::empty() };
        let closes_on_exec = flags.contains(OFlags::CLOEXEC);
        let opened = move |file| Reply::Opened { file, closes_on_exec };
        let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
        if place.unnamed.is_some() {
            return Ok(Some(opened(sys::open(place.written(), flags, mode)?)));
        }

        let found = match fs::symlink_metadata(&place.path) {
            Err(why) if !creates => return Err(errno(why)),
            found => found.ok().map(|found| found.file_type()),
        };
        let guard = self.policy.guard(&place.path, found.map_or(Kind::File, Kind::of));
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR);
        // Before Linux 6.2, Landlock lets a file be emptied by opening it for reading.
        let is_refused = guard == Guard::Hidden
            || (guard != Guard::None && (writes || creates))
            || (flags.contains(OFlags::TRUNC) && !writes)
            || tells_of_host(&place.path);
        if is_refused {
            return Err(Errno::ACCESS);
        }
        if guard == Guard::GitSettings {
            return Ok(Some(opened(shown_settings(&place.path).map_err(errno)?)));
        }
        if found.is_some_and(|found| found.is_fifo()) {
            self.open_pipe(&place, flags, id, opened)?;
            return Ok(None);
        }
        Ok(Some(opened(sys::open(place.written(), flags | OFlags::NOFOLLOW, mode)?)))
    }

    /// Opening a named pipe waits for its other end, whose opening the broker must be free to serve.
    fn open_pipe(
        &mut self,
        place: &Place,
        flags: OFlags,
        id: u64,
        opened: impl FnOnce(OwnedFd) -> Reply + Send + 'static,
    ) -> Result<(), Errno> {
        let handle = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let pipe = Arc::new(sys::open(&place.path, handle, Mode::empty())?);
        self.awaited_pipes.retain(|pipe| pipe.strong_count() > 0);
        self.awaited_pipes.push(Arc::downgrade(&pipe));
        let listener = self.listener.clone();
        let wait = move || {
            let file =
                sys::open(place::path_through(&pipe), flags - OFlags::NOFOLLOW, Mode::empty());
            listener.reply(id, file.map(opened));
        };
        thread::Builder::new().spawn(wait).map_err(errno)?;
        Ok(())
    }

    fn link(&self, from: Named, to: Named, caller: &Caller) -> Result<(), Errno> {
        let follows = from.flags.contains(AtFlags::SYMLINK_FOLLOW);
        let from = self.existing(from, if follows { End::Follow } else { End::Keep }, caller)?;
        let (kind, flags) = match from.unnamed {
            Some(_) => (Kind::File, AtFlags::SYMLINK_FOLLOW),
            None => (kind_at(&from.path)?, AtFlags::empty()),
        };
        sys::linkat(CWD, from.written(), CWD, self.new_entry(to, kind, caller)?.written(), flags)
    }

    fn rename(
        &self,
        from: Named,
        to: Named,
        flags: RenameFlags,
        caller: &Caller,
    ) -> Result<(), Errno> {
        let from = self.existing(from, End::Entry, caller)?;
        let to = Place::of(to, End::Entry, caller)?;
        let kind = kind_at(&from.path)?;
        if flags.is_empty() && self.policy.guard(&to.path, kind) == Guard::GitSettings {
            return git_settings::replace(&to.path, &from.path).map_err(errno);
        }
        let may_replace =
            kind_at(&to.path).map_or(true, |old| self.policy.may_change(&to.path, old));
        let may_move_back =
            !flags.contains(RenameFlags::EXCHANGE) || self.policy.may_move(&to.path, &from.path);
        if !may_replace || !may_move_back || !self.policy.may_move(&from.path, &to.path) {
            return Err(Errno::ACCESS);
        }
        sys::renameat_with(CWD, from.written(), CWD, to.written(), flags)
    }

    /// A place that exists, and that the command may change.
    fn existing(&self, path: Named, end: End, caller: &Caller) -> Result<Place, Errno> {
        let place = Place::of(path, end, caller)?;
        if place.unnamed.is_none() && !self.policy.may_change(&place.path, kind_at(&place.path)?) {
            return Err(Errno::ACCESS);
        }
        Ok(place)
    }

    /// A place where the command may make something of this kind.
    fn new_entry(&self, path: Named, kind: Kind, caller: &Caller) -> Result<Place, Errno> {
        let place = Place::of(path, End::Entry, caller)?;
        // `mkdir -p` goes on after this error alone.
        if kind_at(&place.path).is_ok() {
            return Err(Errno::EXIST);
        }
        if !self.policy.may_change(&place.path, kind) {
            return Err(Errno::ACCESS);
        }
        Ok(place)
    }
}

fn signal(process: i32) -> Outcome {
    // 0 is the caller's own group, and -1 is every process.
    if process == -1 || (process != 0 && caller::is_stranger(process.unsigned_abs())) {
        return Err(Errno::PERM);
    }
    Ok(Some(Reply::GoOn))
}

/// The broker's terminal is the host's, and another process's arguments can hold a password.
fn tells_of_host(path: &Path) -> bool {
    path == "/dev/tty"
        || (path.ends_with("cmdline") && place::process_of(path).is_some_and(caller::is_stranger))
}

/// A file in memory with what commands see of git's settings.
fn shown_settings(path: &Path) -> std::io::Result<OwnedFd> {
    let mut copy = File::from(sys::memfd_create("config", MemfdFlags::CLOEXEC)?);
    copy.write_all(git_settings::shown(&git_settings::read(path)?).as_bytes())?;
    copy.rewind()?;
    Ok(copy.into())
}

fn kind_at(path: &Path) -> Result<Kind, Errno> {
    Ok(Kind::of(fs::symlink_metadata(path).map_err(errno)?.file_type()))
}

fn end_by_flags(path: Named) -> End {
    if path.flags.contains(AtFlags::SYMLINK_NOFOLLOW) { End::Keep } else { End::Follow }
}

/// The flags for a call on the very file that was checked.
fn as_found(place: &Place) -> AtFlags {
    if place.unnamed.is_some() { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW }
}
