//! Fetches files through the hub's own client, into the cache that other programs share.

use std::{
    error::Error,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use hf_hub::{
    HFClient, HFClientSync, HFError,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use sha2::{Digest, Sha256};

use super::{Files, convert::Checkpoint, store::each_block};
use crate::{Progress, Result, Stage};

pub(super) struct Hub<'a> {
    client: HFClientSync,
    owner: &'a str,
    name: &'a str,
    reporter: Arc<Reporter>,
}

impl<'a> Hub<'a> {
    pub(super) fn new(files: &Files, owner: &'a str, name: &'a str) -> Result<Self> {
        let mut builder = HFClient::builder().retry_max_attempts(2);
        if let Some(folder) = &files.cache_dir {
            builder = builder.cache_dir(folder.join("hub"));
        }
        if let Some(url) = &files.hub_url {
            builder = builder.endpoint(url);
        }
        Ok(Self {
            client: builder.build_sync()?,
            owner,
            name,
            reporter: Arc::new(Reporter(files.on_progress.clone())),
        })
    }

    fn fetch(&self, file: &str, cached_only: bool) -> Result<PathBuf, HFError> {
        let repository = self.client.model(self.owner, self.name);
        loop {
            let download = repository.download_file().filename(file).local_files_only(cached_only);
            match download.progress(self.reporter.clone()).send() {
                // Another process is downloading it, which takes longer than the client waits.
                Err(HFError::CacheLockTimeout { .. }) => {}
                fetched => return fetched,
            }
        }
    }
}

impl Checkpoint for Hub<'_> {
    fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        let is_offline = std::env::var("HF_HUB_OFFLINE").is_ok_and(|it| it == "1");
        match self.fetch(name, true).or_else(|_| self.fetch(name, is_offline)) {
            Ok(path) if is_refusal(&path) => {
                Err(self.damaged(&path, "it holds an error from the hub").into())
            }
            Ok(path) if has_its_hash(&path)? => Ok(Some(path)),
            Ok(path) => Err(self.damaged(&path, "its hash is not the hub's").into()),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::Io(why)) => {
                Err(format!("cannot store {name} in the hub's cache: {why}").into())
            }
            Err(why) => {
                let root = std::iter::successors(why.source(), |it| (*it).source()).last();
                let root = root.map(|root| format!(" ({root})")).unwrap_or_default();
                Err(format!("cannot download {name}: {why}{root}. Check the model's name and the network, and try again").into())
            }
        }
    }

    fn damaged(&self, path: &Path, why: &str) -> String {
        // The cache has the content once, and a link to it for each revision.
        let _ = path.canonicalize().and_then(fs::remove_file);
        let _ = fs::remove_file(path);
        format!(
            "{} was damaged ({why}) and has been removed; try again to download it",
            path.display()
        )
    }
}

/// The client stores the body of a failed download as if it were the file.
fn is_refusal(path: &Path) -> bool {
    let is_short = path.metadata().is_ok_and(|it| it.len() < 4096);
    let json =
        is_short.then(|| serde_json::from_slice::<serde_json::Value>(&fs::read(path).ok()?).ok());
    json.flatten().is_some_and(|it| it.get("error").is_some())
}

/// The cache names a large file's content by its SHA-256, but the client never checks it.
fn has_its_hash(path: &Path) -> Result<bool> {
    let content = path.canonicalize()?;
    let name = content.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if name.len() != 64 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(true);
    }
    let mut hasher = Sha256::new();
    each_block(File::open(&content)?, |block| hasher.update(block))?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == name)
}

struct Reporter(Arc<dyn Fn(Progress) + Send + Sync>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let report = |done, total| self.0(Progress { stage: Stage::Downloading, done, total });
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| report(file.bytes_completed, file.total_bytes));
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
