//! From a model's name to its weights in memory, fetching and converting only the first time.

mod convert;
mod hub;
pub(crate) mod names;
mod store;

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    sync::Arc,
};

use candle_core::quantized::gguf_file::{Content, Value};

use crate::{Progress, Result, Stage, network::Network, vocabulary::Vocabulary};
use hub::Hub;

pub(crate) struct Files {
    pub(crate) source: String,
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
        names::check_architecture(Metadata(&content).text("general.architecture")?)?;
        let vocabulary = Vocabulary::read(&content)?;
        Ok((Network::load(&path, &content, &report)?, vocabulary))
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
                self.converted(&format!("{owner}--{name}"), || Hub::new(self, owner, name))
            }
            [owner, name, file] if [owner, name].iter().all(is_name) && is_gguf(path) => {
                convert::Checkpoint::file(&Hub::new(self, owner, name)?, file)?
                    .ok_or_else(|| "the hub has no such file".into())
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

    fn converted<C: convert::Checkpoint>(
        &self,
        name: &str,
        checkpoint: impl FnOnce() -> Result<C>,
    ) -> Result<PathBuf> {
        let folder = self.cache_dir.clone().unwrap_or_else(hf_hub::hf_home).join("handloop");
        let path = folder.join(format!("{name}.q8_0.gguf"));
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
    pub(crate) fn get(&self, key: &str) -> Result<&'a Value> {
        Ok(self.0.metadata.get(key).ok_or_else(|| format!("its header has no `{key}`"))?)
    }

    pub(crate) fn text(&self, key: &str) -> Result<&'a str> {
        Ok(self.get(key)?.to_string().map_err(|_| format!("its `{key}` is not text"))?)
    }

    pub(crate) fn texts(&self, key: &str) -> Result<Vec<&'a str>> {
        self.get(key)?.to_vec()?.iter().map(|value| Ok(value.to_string()?.as_str())).collect()
    }

    pub(crate) fn number(&self, key: &str) -> Result<usize> {
        let number = self.get(key)?.to_u64().ok().filter(|number| (1..1 << 24).contains(number));
        Ok(number.ok_or_else(|| format!("its `{key}` is out of range"))? as usize)
    }
}
