//! A model as it is published: a configuration, a tokenizer and safetensors files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::error::{self, Result};

/// Where a checkpoint's files come from.
pub(super) trait Checkpoint {
    /// `None` if it has no such file.
    fn file(&self, name: &str) -> Result<Option<PathBuf>>;

    /// Says that a file is damaged, after removing it if we have just downloaded it.
    fn damaged(&self, path: &Path, why: &str) -> String;

    /// Says that a file is not to be had.
    fn missing(&self, name: &str) -> String {
        format!("it has no {name}")
    }

    fn required(&self, name: &str) -> Result<PathBuf> {
        Ok(self.file(name)?.ok_or_else(|| self.missing(name))?)
    }

    /// The one file of weights, or all the shards.
    fn weight_files(&self) -> Result<Vec<PathBuf>> {
        if let Some(single) = self.file("model.safetensors")? {
            return Ok(vec![single]);
        }
        let index = self
            .json("model.safetensors.index.json")
            .map_err(|why| format!("it has no model.safetensors, and {why}"))?;
        let shards = index["weight_map"].as_object().into_iter().flat_map(|map| map.values());
        let shards: BTreeSet<_> = shards.filter_map(Value::as_str).collect();
        shards.into_iter().map(|shard| self.required(shard)).collect()
    }

    fn json(&self, name: &str) -> Result<Value> {
        let path = self.required(name)?;
        let bytes = std::fs::read(&path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let parsed = serde_json::from_str(&text);
        Ok(parsed.map_err(|why| self.damaged(&path, &why.to_string()))?)
    }
}

impl Checkpoint for &Path {
    fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(Some(self.join(name)).filter(|path| path.is_file()))
    }

    fn damaged(&self, path: &Path, why: &str) -> String {
        error::damaged(path, why)
    }
}
