//! Fetches files through the hub's own client, into the cache that other programs share.

use std::{
    cell::RefCell,
    error::Error,
    fs::{self, File},
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use hf_hub::{
    HFClient, HFError,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;

use super::{checkpoint::Checkpoint, settings::Files, store::each_block};
use crate::{
    error::Result,
    progress::{Progress, Stage},
};

/// Longer than the client waits for another process's download, so that this is no stall.
const STALL_SECONDS: u64 = 60;

pub(super) struct Hub<'a> {
    client: HFClient,
    runtime: Runtime,
    owner: &'a str,
    name: &'a str,
    revision: &'a str,
    stall_timeout: Duration,
    reporter: Arc<Reporter>,
    /// The files that were downloaded here. Any other in the cache is another program's too.
    own: RefCell<Vec<PathBuf>>,
}

impl<'a> Hub<'a> {
    pub(super) fn new(files: &'a Files, owner: &'a str, name: &'a str) -> Result<Self> {
        let mut builder = HFClient::builder().retry_max_attempts(2);
        if let Some(folder) = &files.cache_dir {
            builder = builder.cache_dir(folder.join("hub"));
        }
        if let Some(url) = &files.hub_url {
            builder = builder.endpoint(url);
        }
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse().ok());
        let usual_timeout = Duration::from_secs(seconds.unwrap_or(0).max(STALL_SECONDS));
        Ok(Self {
            client: builder.build()?,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            owner,
            name,
            revision: files.revision().unwrap_or("main"),
            stall_timeout: files.stall_timeout.unwrap_or(usual_timeout),
            own: RefCell::default(),
            reporter: Arc::new(Reporter { report: files.on_progress.clone(), bytes: 0.into() }),
        })
    }

    fn cached(&self, file: &str) -> Option<PathBuf> {
        let repository = self.client.model(self.owner, self.name);
        let lookup = repository.download_file().filename(file).revision(self.revision);
        self.runtime.block_on(lookup.local_files_only(true).send()).ok()
    }

    /// `None` if the hub has no such file.
    async fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        let repository = self.client.model(self.owner, self.name);
        loop {
            let download = repository.download_file().filename(file).revision(self.revision);
            let download = download.progress(self.reporter.clone()).send();
            let Some(result) = self.unless_stalled(download).await else {
                let why = format!("nothing arrived for {:?}", self.stall_timeout);
                return Err(cannot_download(file, &why).into());
            };
            match result {
                Ok(path) => return Ok(Some(path)),
                Err(HFError::EntryNotFound { .. }) => return Ok(None),
                // Another process is downloading it, which takes longer than the client waits.
                Err(HFError::CacheLockTimeout { .. }) => {}
                Err(HFError::Io(why)) => {
                    return Err(format!("cannot store {file} in the hub's cache: {why}").into());
                }
                Err(why) => {
                    let root =
                        std::iter::successors(why.source(), |cause| (*cause).source()).last();
                    let root = root.map(|root| format!(" ({root})")).unwrap_or_default();
                    return Err(cannot_download(file, &format!("{why}{root}")).into());
                }
            }
        }
    }

    /// The client takes no timeout for all of its requests, so its progress is watched instead.
    async fn unless_stalled<T>(&self, download: impl Future<Output = T>) -> Option<T> {
        let mut download = pin!(download);
        loop {
            let before = self.reporter.bytes.load(Relaxed);
            if let Ok(result) = tokio::time::timeout(self.stall_timeout, &mut download).await {
                return Some(result);
            }
            if self.reporter.bytes.load(Relaxed) == before {
                return None;
            }
        }
    }
}

impl Checkpoint for Hub<'_> {
    fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        let path = match self.cached(name) {
            Some(path) => path,
            None if is_offline() => return Ok(None),
            None => {
                // File systems keep coarser times than the clock.
                let start = SystemTime::now() - Duration::from_secs(2);
                let Some(path) = self.runtime.block_on(self.download(name))? else {
                    return Ok(None);
                };
                // The client only links to content that it finds in the cache.
                let content = blob(&path).symlink_metadata()?;
                if content.is_file() && content.modified()? >= start {
                    self.own.borrow_mut().push(path.clone());
                }
                path
            }
        };
        if is_refusal(&path) {
            return Err(self.damaged(&path, "it holds an error from the hub").into());
        }
        if !has_its_hash(&path)? {
            return Err(self.damaged(&path, "its hash is not the hub's").into());
        }
        Ok(Some(path))
    }

    fn missing(&self, name: &str) -> String {
        if is_offline() {
            return format!("{name} is not in the cache, and HF_HUB_OFFLINE forbids a download");
        }
        format!("the hub has no {name} for it")
    }

    fn damaged(&self, path: &Path, why: &str) -> String {
        if !self.own.borrow().iter().any(|own| own == path) {
            let (path, content) = (path.display(), blob(path));
            let content = content.display();
            return format!(
                "{path} is damaged ({why}); delete {content} to have it downloaded again"
            );
        }
        let _ = fs::remove_file(blob(path));
        let _ = fs::remove_file(path);
        format!(
            "{} was damaged ({why}) and has been removed; try again to download it",
            path.display()
        )
    }
}

fn cannot_download(file: &str, why: &str) -> String {
    format!("cannot download {file}: {why}. Check the model's name and the network, and try again")
}

/// Reads the switch as the hub's Python client does.
fn is_offline() -> bool {
    let value = variable("HF_HUB_OFFLINE").or_else(|| variable("TRANSFORMERS_OFFLINE"));
    value.is_some_and(|value| ["1", "ON", "YES", "TRUE"].contains(&&*value.to_uppercase()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The client stores the body of a failed download as if it were the file.
fn is_refusal(path: &Path) -> bool {
    if !path.metadata().is_ok_and(|metadata| metadata.len() < 4096) {
        return false;
    }
    let bytes = fs::read(path).unwrap_or_default();
    let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    json.get("error").is_some()
}

/// The cache has a file's content once, and a link to it for each revision. That content can itself be a
/// link, into a store with names of another kind.
fn blob(path: &Path) -> PathBuf {
    match (path.parent(), path.read_link()) {
        (Some(folder), Ok(target)) => folder.join(target),
        _ => path.into(),
    }
}

/// The cache names a large file's content by its SHA-256, but the client never checks it.
fn has_its_hash(path: &Path) -> Result<bool> {
    let content = blob(path);
    let name = content.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_in_blobs = content.parent().is_some_and(|folder| folder.ends_with("blobs"));
    if !is_in_blobs || name.len() != 64 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(true);
    }
    let mut hasher = Sha256::new();
    each_block(File::open(&content)?, |block| hasher.update(block))?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == name)
}

struct Reporter {
    report: Arc<dyn Fn(Progress) + Send + Sync>,
    /// How much of the current file has arrived.
    bytes: AtomicU64,
}

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let report = |done, total| {
            self.bytes.store(done, Relaxed);
            (self.report)(Progress { stage: Stage::Downloading, done, total });
        };
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                for file in files {
                    report(file.bytes_completed, file.total_bytes);
                }
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => {
                report(*bytes_completed, *total_bytes);
            }
            _ => {}
        }
    }
}
