//! A journal's file on disk, where a command that the agent runs can remove or replace it.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    mem,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use same_file::Handle;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct LockedFile {
    /// It is absolute, since the process can change its folder.
    path: PathBuf,
    handle: Handle,
    /// The length that we left it with.
    length: u64,
}

impl LockedFile {
    /// Opens the file, or creates it.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let file = open_for_one_writer(regular(&path)?)?;
        // The file's name has to survive a power cut too. Not every system can sync a folder.
        let length = file.metadata()?.len();
        if length == 0
            && let Some(folder) = path.parent()
            && let Ok(folder) = File::open(folder)
        {
            let _ = folder.sync_all();
        }
        Ok(Self { length, handle: Handle::from_file(file)?, path })
    }

    /// Like [`open`](Self::open), for a file that others lock only for a moment.
    pub(super) fn wait_for(path: &Path) -> io::Result<Self> {
        let started = Instant::now();
        loop {
            match Self::open(path) {
                Err(why)
                    if why.kind() == io::ErrorKind::WouldBlock && started.elapsed() < PATIENCE =>
                {
                    thread::sleep(Duration::from_millis(2));
                }
                opened => return opened,
            }
        }
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn read(&mut self) -> io::Result<Vec<u8>> {
        let (file, mut bytes) = (self.handle.as_file_mut(), Vec::new());
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Writes in the place of all from `offset` on, which can be a torn line. After a failure
    /// nothing of it is left, as far as the disk allows.
    pub(super) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.check()?;
        self.replace_from(offset, bytes)
    }

    /// Puts another file in its place. A crash leaves the one or the other, whole.
    pub(super) fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.check()?;
        let path =
            if self.path.is_symlink() { self.path.canonicalize()? } else { self.path.clone() };
        let mut new = Self::open(&path.with_added_extension("converting"))?;
        new.replace_from(0, bytes)?;
        let draft = mem::replace(&mut new.path, self.path.clone());
        let old = mem::replace(self, new);
        if cfg!(windows) {
            // Not every disk lets Windows rename over a file that is open.
            drop(old);
            let Err(error) = fs::rename(draft, path) else { return Ok(()) };
            if let Ok(reopened) = Self::open(&self.path) {
                *self = reopened;
            }
            return Err(error);
        }
        fs::rename(draft, path).inspect_err(|_| *self = old)
    }

    /// Makes sure that the file is as we left it, and under its name.
    fn check(&mut self) -> io::Result<()> {
        if self.handle.as_file().metadata()?.len() != self.length {
            return Err(io::Error::other("another program has changed it"));
        }
        if !self.is_in_place() {
            self.put_back()?;
        }
        Ok(())
    }

    fn replace_from(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let has_torn_line = self.length != offset;
        let file = self.handle.as_file_mut();
        let mut write = || {
            if has_torn_line {
                file.set_len(offset)?;
            }
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(bytes)?;
            file.sync_data()
        };
        let written = write();
        if written.is_ok() {
            self.length = offset + bytes.len() as u64;
        } else {
            // If this fails too, the next write cuts the file.
            let _ = file.set_len(offset);
            self.length = file.metadata()?.len();
        }
        written
    }

    fn is_in_place(&self) -> bool {
        regular(&self.path).and_then(Handle::from_path).is_ok_and(|found| found == self.handle)
    }

    /// Writes the file again under its name. Only nothing, or an earlier copy of it, is written over.
    fn put_back(&mut self) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        let (ours, mut new) = (self.read()?, Self::open(&self.path)?);
        let Some(lacking) = ours.strip_prefix(new.read()?.as_slice()) else {
            return Err(io::Error::other("another file has taken its place"));
        };
        new.replace_from(new.length, lacking)?;
        *self = new;
        Ok(())
    }
}

/// A process that is being spawned shares our files for a moment, and would keep the lock that long.
impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = self.handle.as_file().unlock();
    }
}

#[cfg(not(windows))]
fn open_for_one_writer(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).write(true).create(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(open_elsewhere()),
        Err(fs::TryLockError::Error(why)) => Err(why),
    }
}

/// A lock on Windows would keep readers out too.
#[cfg(windows)]
fn open_for_one_writer(path: &Path) -> io::Result<File> {
    const SHARE_READ_AND_DELETE: u32 = 1 | 4;
    const SHARING_VIOLATION: i32 = 32;
    let mut options = OpenOptions::new();
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, SHARE_READ_AND_DELETE);
    match options.read(true).write(true).create(true).open(path) {
        Err(why) if why.raw_os_error() == Some(SHARING_VIOLATION) => Err(open_elsewhere()),
        opened => opened,
    }
}

fn open_elsewhere() -> io::Error {
    io::Error::new(io::ErrorKind::WouldBlock, "it is open elsewhere, in this process or another")
}

/// A pipe would block for ever, and a device never end.
pub(super) fn regular(path: &Path) -> io::Result<&Path> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => Ok(path),
    }
}
