//! From a model's name to its weights in memory, fetching and converting only the first time.

mod checkpoint;
mod convert;
mod header;
mod hub;
pub(crate) mod names;
mod store;

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use candle_core::quantized::gguf_file::{Content, Value};

use crate::{Progress, Result, Stage, family::Family, network::Network, vocabulary::Vocabulary};
use checkpoint::Checkpoint;
use hub::Hub;

/// The commits at which these models were measured. A later one could change or break them.
const PINNED: [(&str, &str); 2] = [
    ("HuggingFaceTB/SmolLM3-3B", "fcdab600285a1a9288ed2b08a38e2499bb9cca79"),
    ("ibm-granite/granite-3.3-2b-instruct", "707f574c62054322f6b5b04b6d075f0a8f05e0f0"),
];

pub(crate) struct Files {
    pub(crate) source: String,
    pub(crate) revision: Option<String>,
    pub(crate) stall_timeout: Option<Duration>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) hub_url: Option<String>,
    pub(crate) on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

impl Files {
    pub(crate) fn load(&self) -> Result<(Network, Vocabulary)> {
        let path = self.gguf()?;
        let file = File::open(&path).map_err(|why| format!("{}: {why}", path.display()))?;
        let total = file.metadata()?.len();
        let report = |done| (self.on_progress)(Progress { stage: Stage::Loading, done, total });
        report(0);
        let content =
            Content::read(&mut BufReader::new(file)).map_err(|why| damaged(&path, why))?;
        let vocabulary = Vocabulary::read(&content)?;
        Ok((Network::load(&path, &content, &report)?, vocabulary))
    }

    /// The revision that the host chose, or else the one that we pin.
    fn revision(&self) -> Option<&str> {
        let pinned = PINNED.iter().find(|(source, _)| *source == self.source);
        self.revision.as_deref().or(pinned.map(|(_, commit)| *commit))
    }

    fn gguf(&self) -> Result<PathBuf> {
        let path = Path::new(&self.source);
        if path.is_file() {
            return Ok(path.into());
        }
        if path.is_dir() {
            return self.gguf_from_folder(path);
        }
        let is_name = |part: &&str| part.starts_with(|c: char| c.is_ascii_alphanumeric());
        match self.source.splitn(3, '/').collect::<Vec<_>>()[..] {
            [owner, name] if [owner, name].iter().all(is_name) && !is_gguf(path) => {
                let copy = match self.revision() {
                    Some(revision) => format!("{owner}--{name}@{}", revision.replace('/', "--")),
                    None => format!("{owner}--{name}"),
                };
                self.converted(&copy, || Hub::new(self, owner, name))
            }
            [owner, name, file] if [owner, name].iter().all(is_name) && is_gguf(path) => {
                Hub::new(self, owner, name)?.required(file)
            }
            _ => Err("it is no file or folder, and no hub model's `owner/name`".into()),
        }
    }

    fn gguf_from_folder(&self, folder: &Path) -> Result<PathBuf> {
        let mut files: Vec<_> = folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
        files.sort();
        match files.iter().filter(|file| is_gguf(file)).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [_, _, ..] => Err("the folder has several GGUF files; name one".into()),
            [] => {
                // The copy's name changes with the files, so a changed model is converted again.
                let stamp =
                    |file: &PathBuf| file.metadata().ok().map(|it| (it.len(), it.modified().ok()));
                let state = format!(
                    "{:?}{:?}",
                    folder.canonicalize()?,
                    files.iter().map(stamp).collect::<Vec<_>>()
                );
                self.converted(&format!("folder-{:08x}", crc32fast::hash(state.as_bytes())), || {
                    Ok(folder)
                })
            }
        }
    }

    fn converted<C: Checkpoint>(
        &self,
        name: &str,
        checkpoint: impl FnOnce() -> Result<C>,
    ) -> Result<PathBuf> {
        let folder = self.cache_dir.clone().unwrap_or_else(hf_hub::hf_home).join("handloop");
        // A copy that an earlier release made under this name is as good, and saves a download.
        let older = folder.join(format!("{name}.q8_0.gguf"));
        let path = if older.exists() { older } else { folder.join(format!("{name}.gguf")) };
        let report =
            |done, total| (self.on_progress)(Progress { stage: Stage::Converting, done, total });
        store::ensure(&path, || convert::convert(&checkpoint()?, &report))?;
        Ok(path)
    }
}

fn is_gguf(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

pub(crate) fn damaged(path: &Path, why: impl ToString) -> String {
    // candle puts a backtrace after the first line.
    let why = why.to_string();
    format!(
        "{} is damaged or in a form that cannot be read ({})",
        path.display(),
        why.lines().next().unwrap_or_default()
    )
}

/// A GGUF file's header, with errors that name the key.
pub(crate) struct Metadata<'a>(pub(crate) &'a Content);

impl<'a> Metadata<'a> {
    pub(crate) fn family(&self) -> Result<Family> {
        Family::of(self.text("general.architecture")?)
    }

    /// The key of one of the network's sizes, which begins with the architecture's name.
    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.text("general.architecture").unwrap_or_default())
    }

    pub(crate) fn get(&self, key: &str) -> Result<&'a Value> {
        Ok(self.0.metadata.get(key).ok_or_else(|| format!("its header has no `{key}`"))?)
    }

    pub(crate) fn text(&self, key: &str) -> Result<&'a str> {
        Ok(self.get(key)?.to_string().map_err(|_| format!("its `{key}` is not text"))?)
    }

    pub(crate) fn texts(&self, key: &str) -> Result<Vec<&'a str>> {
        self.get(key)?.to_vec()?.iter().map(|value| Ok(value.to_string()?.as_str())).collect()
    }

    /// A fraction of the network's, or `usual` if the file has none.
    pub(crate) fn float(&self, name: &str, usual: f32) -> Result<f32> {
        match self.0.metadata.get(&self.key(name)) {
            Some(value) => Ok(value.to_f32()?),
            None => Ok(usual),
        }
    }

    /// One of the network's sizes.
    pub(crate) fn number(&self, name: &str) -> Result<usize> {
        let key = &self.key(name);
        let number = self.get(key)?.to_u64().ok().filter(|number| (1..1 << 24).contains(number));
        Ok(number.ok_or_else(|| format!("its `{key}` is out of range"))? as usize)
    }
}
