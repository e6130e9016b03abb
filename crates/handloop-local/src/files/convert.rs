//! Turns a safetensors checkpoint into the contents of a quantised GGUF file.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
    sync::{Mutex, PoisonError},
};

use candle_core::{
    DType, Device, Tensor,
    quantized::{GgmlDType, QTensor, gguf_file::Value as Gguf},
};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::{
    checkpoint::Checkpoint,
    header::{self, Header},
};
use crate::{error::Result, family::Family, names};

/// A thread holds its tensor in 32-bit floats, so their number is kept down by cutting the work no finer.
const MAX_PIECES: usize = 8;

pub(super) struct Converted {
    pub(super) metadata: Vec<(String, Gguf)>,
    pub(super) tensors: Vec<(String, QTensor)>,
}

/// The small files come first, so that a model that we cannot run is refused before its download.
pub(super) fn convert(
    checkpoint: &impl Checkpoint,
    report: &(dyn Fn(u64, u64) + Sync),
) -> Result<Converted> {
    let header = header::read(checkpoint)?;
    let mut tensors = Vec::new();
    for path in checkpoint.weight_files()? {
        let mut file = File::open(&path)?;
        let total = file.metadata()?.len();
        let (start, entries) = contents(&mut file, total)
            .map_err(|why| checkpoint.damaged(&path, &why.to_string()))?;
        let done = Mutex::new(start);
        let convert_one = |(name, entry): &(String, Entry)| {
            let unknown = || format!("it has the tensor `{name}`, which plain `llama` does not");
            let name = names::in_gguf(name).ok_or_else(unknown)?;
            let tensor = quantised(&name, entry.read(&path, start)?, &header)?;
            let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += entry.data_offsets[1] - entry.data_offsets[0];
            report(*done, total);
            Ok((name, tensor))
        };
        report(0, total);
        let converting = entries.par_iter().with_min_len(entries.len().div_ceil(MAX_PIECES));
        tensors.extend(converting.map(convert_one).collect::<Result<Vec<_>>>()?);
    }
    Ok(Converted { metadata: header.metadata, tensors })
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

/// Where the data starts, and the tensors in the order of their data. The `safetensors` crate
/// wants the whole file in memory or mapped, and one tensor at a time is all that is needed.
fn contents(file: &mut File, total: u64) -> Result<(u64, Vec<(String, Entry)>)> {
    let (mut length, mut text) = ([0; 8], Vec::new());
    file.read_exact(&mut length)?;
    file.take(u64::from_le_bytes(length).min(100 << 20)).read_to_end(&mut text)?;
    let mut entries: BTreeMap<String, Value> = serde_json::from_slice(&text)?;
    entries.remove("__metadata__");
    let entries = entries.into_iter().map(|(name, entry)| Ok((name, Entry::deserialize(entry)?)));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    entries.sort_by_key(|(_, entry)| entry.data_offsets);
    let start = 8 + text.len() as u64;
    let is_inside =
        |Entry { data_offsets: [from, to], .. }: &Entry| from <= to && *to <= total - start;
    if !entries.iter().all(|(_, entry)| is_inside(entry)) {
        return Err("it ends before its last tensor".into());
    }
    Ok((start, entries))
}

impl Entry {
    fn read(&self, path: &Path, start: u64) -> Result<Tensor> {
        let dtype = match self.dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            other => return Err(format!("its weights are {other}, not BF16, F16 or F32").into()),
        };
        let [from, to] = self.data_offsets;
        let mut bytes = vec![0; (to - from).try_into()?];
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start + from))?;
        file.read_exact(&mut bytes)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &self.shape, &Device::Cpu)?
            .to_dtype(DType::F32)?)
    }
}

fn quantised(name: &str, mut tensor: Tensor, header: &Header) -> Result<QTensor> {
    let Ok((rows, columns)) = tensor.dims2() else {
        return Ok(QTensor::quantize(&tensor, GgmlDType::F32)?);
    };
    for (part, heads) in [("attn_q.weight", header.heads), ("attn_k.weight", header.kv_heads)] {
        if name.ends_with(part) {
            // The checkpoint pairs each row of a head with one half a head away, and GGUF with the next.
            let halves = tensor.reshape((heads, 2, (), columns))?;
            tensor = halves.transpose(1, 2)?.reshape((rows, columns))?;
        }
    }
    Ok(QTensor::quantize(&tensor, precision(header.family, name, columns))?)
}

/// Four bits a weight nearly double the speed. They are not used for the smallest family, or for
/// the matrices that are most easily harmed and are little of the work.
fn precision(family: Family, name: &str, columns: usize) -> GgmlDType {
    let delicate = [names::EMBEDDING, "attn_k.weight", "attn_v.weight"];
    let is_delicate = name == names::OUTPUT || delicate.iter().any(|part| name.ends_with(part));
    let has_whole_blocks = columns.is_multiple_of(GgmlDType::Q4K.block_size());
    if family == Family::SmolLm2 || is_delicate || !has_whole_blocks {
        return GgmlDType::Q8_0;
    }
    GgmlDType::Q4K
}
