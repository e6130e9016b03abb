use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;

use super::{
    lines::{self, End},
    tip::{Admission, Tip},
};
use crate::{
    error::Error,
    journal::{Append, Journal, JournalError, JournalErrorKind},
    record::Record,
    run::Run,
    support::sync::lock,
};

/// A [`Journal`] in a JSON Lines file, one record a line.
///
/// The file is locked while this or a clone lives, synced after each append, and on Unix created
/// for its owner alone.
///
/// ```
/// use handloop::{FileJournal, Loop, Run, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.jsonl");
/// let mut run = Run::open(FileJournal::open(&path).await?).await?;
/// run.push("Will you remember this?");
/// Loop::builder(ScriptedModel::new().text("I will.")).build()?.run(&mut run).await?;
///
/// assert_eq!(FileJournal::load(&path).await?.answer(), Some("I will."));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct FileJournal {
    path: Arc<Path>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    file: File,
    tip: Tip,
    end: End,
    /// What opening read, kept for the read that nearly always follows.
    unread: Option<Vec<Record>>,
}

impl FileJournal {
    /// Opens a file, or creates it. A torn last line is dropped, by the next append.
    ///
    /// # Errors
    /// A [conflict](JournalErrorKind::Conflict) if the file is open elsewhere. Other damage, or a
    /// newer format, is an error that names the line. The file is then left as it was.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, JournalError> {
        let path: Arc<Path> = path.as_ref().into();
        let state = blocking(&path, |path| {
            let mut file = create(path)?;
            file.try_lock().map_err(|why| match why {
                TryLockError::WouldBlock => io::Error::new(
                    io::ErrorKind::WouldBlock,
                    "it is open elsewhere, in this process or another",
                ),
                TryLockError::Error(why) => why,
            })?;
            let (records, end) = load(&mut file)?;
            let tip = Tip::after(&records);
            Ok(State { file, tip, end, unread: Some(records) })
        });
        Ok(Self { state: Arc::new(Mutex::new(state.await?)), path })
    }

    /// The run in a file, to look at, fork or replay. It takes no lock, and nothing is written back.
    ///
    /// # Errors
    /// If the file cannot be read, or holds no valid run.
    pub async fn load(path: impl AsRef<Path>) -> Result<Run, Error> {
        let (records, _) =
            blocking(path.as_ref(), |path| load(&mut File::open(regular(path)?)?)).await?;
        Run::from_records(records)
    }
}

#[async_trait]
impl Journal for FileJournal {
    async fn read(&self, from: u64) -> Result<Vec<Record>, JournalError> {
        let state = self.state.clone();
        let records = blocking(&self.path, move |_| {
            let state = &mut *lock(&state);
            match state.unread.take() {
                Some(records) => Ok(records),
                None => load(&mut state.file).map(|(records, _)| records),
            }
        });
        Ok(records.await?.into_iter().skip(from.try_into().unwrap_or(usize::MAX)).collect())
    }

    async fn append(&self, append: Append<'_>) -> Result<(), JournalError> {
        let (state, sequence) = (self.state.clone(), append.sequence);
        let (writer, records) = (append.writer.to_owned(), append.records.to_vec());
        let appended = blocking(&self.path, move |_| {
            let state = &mut *lock(&state);
            let admission = state.tip.admit(&writer, sequence);
            if let Ok(Admission::New) = admission {
                state.write(&records)?;
                state.tip.advance(&writer, records.len());
            }
            Ok(admission.map(drop))
        });
        appended.await?
    }
}

impl State {
    fn write(&mut self, records: &[Record]) -> io::Result<()> {
        let bytes = self.end.bytes_for(records)?;
        if let Err(error) = self.write_at_end(&bytes) {
            // If this fails too, the next write cuts the file.
            let _ = self.file.set_len(self.end.offset);
            return Err(error);
        }
        self.end.advance(&bytes);
        self.unread = None;
        Ok(())
    }

    /// Writes in the place of any torn line.
    fn write_at_end(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.file.metadata()?.len() != self.end.offset {
            self.file.set_len(self.end.offset)?;
        }
        self.file.seek(SeekFrom::Start(self.end.offset))?;
        self.file.write_all(bytes)?;
        self.file.sync_data()
    }
}

/// A process that is being spawned shares our files for a moment, and would keep the lock that long.
impl Drop for State {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

/// A pipe would block for ever, and a device never end.
fn regular(path: &Path) -> io::Result<&Path> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => Ok(path),
    }
}

fn create(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.open(regular(path)?)?;
    // The file's name has to survive a power cut too. Not every system can sync a folder.
    if let Some(folder) = std::path::absolute(path)?.parent()
        && let Ok(folder) = File::open(folder)
    {
        let _ = folder.sync_all();
    }
    Ok(file)
}

fn load(file: &mut File) -> io::Result<(Vec<Record>, End)> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    lines::parse(&bytes).map_err(|why| io::Error::new(io::ErrorKind::InvalidData, why))
}

async fn blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, JournalError> {
    let owned = PathBuf::from(path);
    let done = tokio::task::spawn_blocking(move || work(&owned)).await;
    done.unwrap_or_else(|why| Err(why.into())).map_err(|why| {
        let kind = match why.kind() {
            io::ErrorKind::WouldBlock => JournalErrorKind::Conflict,
            io::ErrorKind::InvalidData => JournalErrorKind::Unreadable,
            _ => JournalErrorKind::Other,
        };
        JournalError::new(kind, format!("the journal {}: {why}", path.display()))
    })
}
