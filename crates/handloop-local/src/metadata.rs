use candle_core::quantized::gguf_file::{Content, Value};

use crate::{error::Result, family::Family};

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
