//! Turns a safetensors checkpoint into the contents of a GGUF file at Q8_0.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use candle_core::{
    DType, Device, Tensor,
    quantized::{GgmlDType, QTensor, gguf_file::Value as Gguf},
};
use serde::Deserialize;
use serde_json::Value;

use super::names;
use crate::{Result, vocabulary::CONTROL};

/// Where a checkpoint's files come from.
pub(super) trait Checkpoint {
    /// `None` if it has no such file.
    fn file(&self, name: &str) -> Result<Option<PathBuf>>;

    /// Says that a file is damaged, after removing it if it can be fetched again.
    fn damaged(&self, path: &Path, why: &str) -> String;

    fn required(&self, name: &str) -> Result<PathBuf> {
        Ok(self.file(name)?.ok_or_else(|| format!("it has no {name}"))?)
    }

    fn json(&self, name: &str) -> Result<Value> {
        let path = self.required(name)?;
        let bytes = std::fs::read(&path)?;
        let parsed =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        Ok(parsed.map_err(|why| self.damaged(&path, &why.to_string()))?)
    }
}

impl Checkpoint for &Path {
    fn file(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(Some(self.join(name)).filter(|path| path.is_file()))
    }

    fn damaged(&self, path: &Path, why: &str) -> String {
        super::damaged(path, why)
    }
}

pub(super) struct Converted {
    pub(super) metadata: Vec<(&'static str, Gguf)>,
    pub(super) tensors: Vec<(String, QTensor)>,
}

#[derive(Deserialize)]
struct Config {
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
}

/// The small files come first, so that a model that we cannot run is refused before its download.
pub(super) fn convert(
    checkpoint: &impl Checkpoint,
    report: &dyn Fn(u64, u64),
) -> Result<Converted> {
    let config = checkpoint.json("config.json")?;
    names::check_architecture(config["model_type"].as_str().unwrap_or("unnamed"))?;
    let rope = &config["rope_parameters"];
    if !config["rope_scaling"].is_null()
        || rope["rope_type"].as_str().is_some_and(|it| it != "default")
    {
        return Err("it scales its RoPE, which is not supported".into());
    }
    let nested_theta = rope["rope_theta"].as_f64().map(|theta| theta as f32);
    let config = Config::deserialize(&config)
        .map_err(|why| format!("its config.json is unusable: {why}"))?;
    let heads = [
        config.num_attention_heads,
        config.num_key_value_heads.unwrap_or(config.num_attention_heads),
    ];
    let mut metadata = vec![
        ("general.architecture", Gguf::String("llama".into())),
        ("llama.block_count", Gguf::U32(config.num_hidden_layers)),
        ("llama.context_length", Gguf::U32(config.max_position_embeddings)),
        ("llama.embedding_length", Gguf::U32(config.hidden_size)),
        ("llama.feed_forward_length", Gguf::U32(config.intermediate_size)),
        ("llama.attention.head_count", Gguf::U32(heads[0])),
        ("llama.attention.head_count_kv", Gguf::U32(heads[1])),
        ("llama.attention.layer_norm_rms_epsilon", Gguf::F32(config.rms_norm_eps)),
        ("llama.rope.freq_base", Gguf::F32(config.rope_theta.or(nested_theta).unwrap_or(10_000.0))),
    ];
    metadata.extend(tokenizer(&checkpoint.json("tokenizer.json")?)?);

    let mut tensors = Vec::new();
    for path in weight_files(checkpoint)? {
        let damaged = |why: &dyn ToString| checkpoint.damaged(&path, &why.to_string());
        let mut file = File::open(&path)?;
        let total = file.metadata()?.len();
        let (start, entries) = header(&mut file, total).map_err(|why| damaged(&why))?;
        for (name, entry) in entries {
            report(entry.data_offsets[0], total);
            let unknown = || format!("it has the tensor `{name}`, which plain `llama` does not");
            let name = names::in_gguf(&name).ok_or_else(unknown)?;
            let tensor = entry.read(&mut file, start)?;
            tensors.push((name.clone(), quantised(&name, &tensor, heads)?));
        }
    }
    Ok(Converted { metadata, tensors })
}

fn weight_files(checkpoint: &impl Checkpoint) -> Result<Vec<PathBuf>> {
    if let Some(single) = checkpoint.file("model.safetensors")? {
        return Ok(vec![single]);
    }
    let index = checkpoint
        .json("model.safetensors.index.json")
        .map_err(|why| format!("it has no model.safetensors, and {why}"))?;
    let shards =
        index["weight_map"].as_object().into_iter().flatten().filter_map(|(_, it)| it.as_str());
    shards.collect::<BTreeSet<_>>().into_iter().map(|shard| checkpoint.required(shard)).collect()
}

fn tokenizer(file: &Value) -> Result<[(&'static str, Gguf); 5]> {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let splits: Vec<_> =
        list(&file["pre_tokenizer"]["pretokenizers"]).iter().map(|it| it["type"].clone()).collect();
    if file["model"]["type"] != "BPE" || splits != ["Digits", "ByteLevel"] {
        let (kind, splits) = (&file["model"]["type"], Value::from(splits));
        return Err(format!(
            "its tokenizer is {kind} after {splits}, and only SmolLM2's is supported"
        )
        .into());
    }
    const NORMAL: i32 = 1;
    let vocabulary = file["model"]["vocab"].as_object().into_iter().flatten();
    let mut tokens: BTreeMap<_, _> =
        vocabulary.map(|(token, id)| (id.as_u64(), (token.clone(), NORMAL))).collect();
    for added in list(&file["added_tokens"]) {
        let kind = if added["special"] == true { CONTROL } else { NORMAL };
        tokens.insert(
            added["id"].as_u64(),
            (added["content"].as_str().unwrap_or_default().into(), kind),
        );
    }
    // A merge is written as "a b" or as ["a", "b"].
    let merge = |merge: &Value| match merge {
        Value::String(pair) => pair.clone(),
        pair => [0, 1].map(|at| pair[at].as_str().unwrap_or_default()).join(" "),
    };
    let (tokens, kinds) =
        tokens.into_values().map(|(token, kind)| (Gguf::String(token), Gguf::I32(kind))).unzip();
    Ok([
        ("tokenizer.ggml.model", Gguf::String("gpt2".into())),
        ("tokenizer.ggml.pre", Gguf::String("smollm".into())),
        ("tokenizer.ggml.tokens", Gguf::Array(tokens)),
        ("tokenizer.ggml.token_type", Gguf::Array(kinds)),
        (
            "tokenizer.ggml.merges",
            Gguf::Array(
                list(&file["model"]["merges"]).iter().map(merge).map(Gguf::String).collect(),
            ),
        ),
    ])
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

/// Where the data starts, and the tensors in the order of their data. The `safetensors` crate
/// wants the whole file in memory or mapped, and one tensor at a time is all that is needed.
fn header(file: &mut File, total: u64) -> Result<(u64, Vec<(String, Entry)>)> {
    let (mut length, mut text) = ([0; 8], Vec::new());
    file.read_exact(&mut length)?;
    file.take(u64::from_le_bytes(length).min(100 << 20)).read_to_end(&mut text)?;
    let mut entries: BTreeMap<String, Value> = serde_json::from_slice(&text)?;
    entries.remove("__metadata__");
    let entries = entries.into_iter().map(|(name, entry)| Ok((name, Entry::deserialize(entry)?)));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    entries.sort_by_key(|(_, entry)| entry.data_offsets);
    let start = 8 + text.len() as u64;
    match entries
        .iter()
        .all(|(_, Entry { data_offsets: [from, to], .. })| from <= to && *to <= total - start)
    {
        true => Ok((start, entries)),
        false => Err("it ends before its last tensor".into()),
    }
}

impl Entry {
    fn read(&self, file: &mut File, start: u64) -> Result<Tensor> {
        let dtype = match self.dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            other => return Err(format!("its weights are {other}, not BF16, F16 or F32").into()),
        };
        let [from, to] = self.data_offsets;
        let mut bytes = vec![0; (to - from).try_into()?];
        file.seek(SeekFrom::Start(start + from))?;
        file.read_exact(&mut bytes)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &self.shape, &Device::Cpu)?
            .to_dtype(DType::F32)?)
    }
}

fn quantised(name: &str, tensor: &Tensor, [heads, kv_heads]: [u32; 2]) -> Result<QTensor> {
    let Ok((rows, columns)) = tensor.dims2() else {
        return Ok(QTensor::quantize(tensor, GgmlDType::F32)?);
    };
    let rotated = [("attn_q.weight", heads), ("attn_k.weight", kv_heads)];
    let tensor = match rotated.into_iter().find(|(part, _)| name.ends_with(part)) {
        // The checkpoint pairs each row of a head with one half a head away, and GGUF with the next.
        Some((_, heads)) => tensor
            .reshape((heads as usize, 2, (), columns))?
            .transpose(1, 2)?
            .reshape((rows, columns))?,
        None => tensor.clone(),
    };
    Ok(QTensor::quantize(&tensor, GgmlDType::Q8_0)?)
}
