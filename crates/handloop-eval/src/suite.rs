//! Cases and sets of descriptions from a data file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use handloop::{AnyTool, FileJournal};
use serde::Deserialize;

use crate::{blocking::blocking, case::Case, error::Error};

/// The cases and sets of descriptions in a TOML file. Its paths are relative to the file.
///
/// ```toml
/// [[case]]
/// name = "port"
/// prompt = "Which file sets the port, and to what?"
/// facts = ["station.toml", "7421"]
/// corpus = "sample"              # optional
/// failed_call_is_partial = true  # optional
///
/// [[case]]
/// name = "after a bad search"
/// fork = { journal = "lost.jsonl", steps = 1 }
/// facts = ["7421"]
///
/// [descriptions.thin]
/// list_files = "Lists files."
/// ```
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("cases.toml");
/// std::fs::write(&path, "[[case]]\nname = 'sum'\nprompt = '2 + 2?'\nfacts = ['4']")?;
/// let suite = handloop_eval::Suite::load(&path).await?;
/// assert_eq!(suite.cases().count(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Suite {
    cases: Vec<Case>,
    descriptions: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    case: Vec<Entry>,
    #[serde(default)]
    descriptions: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    prompt: Option<String>,
    fork: Option<Fork>,
    #[serde(default)]
    facts: Vec<String>,
    corpus: Option<PathBuf>,
    #[serde(default)]
    failed_call_is_partial: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fork {
    journal: PathBuf,
    steps: usize,
}

impl Suite {
    /// Reads a file.
    ///
    /// # Errors
    /// If it, or a journal that it names, cannot be read or holds a mistake.
    pub async fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let owned = path.to_owned();
        let bytes = blocking(move || std::fs::read(&owned).map_err(|why| Error::file(&owned, why)));
        let text = handloop_text::decode(&bytes.await?).replace("\r\n", "\n").replace('\r', "\n");
        let file: File = toml::from_str(&text).map_err(|why| Error::file(path, why))?;
        let mut cases = Vec::new();
        for entry in file.case {
            cases.push(entry.into_case(path).await?);
        }
        Ok(Self { cases, descriptions: file.descriptions })
    }

    /// Its cases, in order.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.cases.iter().cloned()
    }

    /// The names of its sets of descriptions, sorted.
    pub fn description_sets(&self) -> impl Iterator<Item = &str> {
        self.descriptions.keys().map(String::as_str)
    }

    /// The tools with the descriptions of one set. Those that it does not name keep their own.
    ///
    /// # Errors
    /// If there is no such set, or it names a tool that is not among these.
    pub fn describe(
        &self,
        set: &str,
        tools: impl IntoIterator<Item = AnyTool>,
    ) -> Result<Vec<AnyTool>, Error> {
        let missing = || Error::config(format!("there is no set of descriptions named {set:?}"));
        let mut unused = self.descriptions.get(set).ok_or_else(missing)?.clone();
        let describe = |tool: AnyTool| match unused.remove(tool.name()) {
            Some(description) => tool.with_description(description),
            None => tool,
        };
        let tools = tools.into_iter().map(describe).collect();
        if let Some(name) = unused.keys().next() {
            let mistake = format!("the set {set:?} describes {name:?}, which is no tool here");
            return Err(Error::config(mistake));
        }
        Ok(tools)
    }
}

impl Entry {
    async fn into_case(self, file: &Path) -> Result<Case, Error> {
        let beside = |path: &Path| file.parent().unwrap_or(file).join(path);
        let mut case = match (self.prompt, self.fork) {
            (Some(prompt), None) => Case::new(self.name, prompt),
            (None, Some(Fork { journal, steps })) => {
                let run = FileJournal::load(beside(&journal)).await;
                Case::forked(self.name, &run.map_err(|why| Error::file(file, why))?, steps)
            }
            _ => {
                let why = format!("the case {:?} needs either a `prompt` or a `fork`", self.name);
                return Err(Error::file(file, why));
            }
        };
        case.corpus = self.corpus.as_deref().map(beside);
        case.failed_call_is_partial = self.failed_call_is_partial;
        Ok(case.with_facts(self.facts))
    }
}
