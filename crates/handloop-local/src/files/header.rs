//! A checkpoint's configuration and tokenizer, as the header of a GGUF file.

use std::collections::BTreeMap;

use candle_core::quantized::gguf_file::Value as Gguf;
use serde::Deserialize;
use serde_json::Value;

use super::checkpoint::Checkpoint;
use crate::{error::Result, family::Family, network::ROPE_PERIOD, vocabulary::CONTROL};

pub(super) struct Header {
    pub(super) family: Family,
    pub(super) heads: usize,
    pub(super) kv_heads: usize,
    pub(super) metadata: Vec<(String, Gguf)>,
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
    /// Despite its name, this has 1 for each layer that does have RoPE.
    no_rope_layers: Option<Vec<u8>>,
    attention_multiplier: Option<f32>,
    embedding_multiplier: Option<f32>,
    residual_multiplier: Option<f32>,
    logits_scaling: Option<f32>,
}

pub(super) fn read(checkpoint: &impl Checkpoint) -> Result<Header> {
    let config = checkpoint.json("config.json")?;
    let family = Family::of(config["model_type"].as_str().unwrap_or("unnamed"))?;
    let rope = &config["rope_parameters"];
    let has_other_rope = rope["rope_type"].as_str().is_some_and(|kind| kind != "default");
    if !config["rope_scaling"].is_null() || has_other_rope {
        return Err("it scales its RoPE, which is not supported".into());
    }
    let nested_theta = rope["rope_theta"].as_f64().map(|theta| theta as f32);
    let config = Config::deserialize(&config)
        .map_err(|why| format!("its config.json is unusable: {why}"))?;
    let mut layers = config.no_rope_layers.iter().flatten().zip(1_usize..);
    if layers.any(|(has_rope, number)| (*has_rope == 0) != number.is_multiple_of(ROPE_PERIOD)) {
        return Err("its layers without RoPE are not every fourth, which is not supported".into());
    }

    let heads = config.num_attention_heads;
    let kv_heads = config.num_key_value_heads.unwrap_or(heads);
    let mut numbers = vec![
        ("block_count", Gguf::U32(config.num_hidden_layers)),
        ("context_length", Gguf::U32(config.max_position_embeddings)),
        ("embedding_length", Gguf::U32(config.hidden_size)),
        ("feed_forward_length", Gguf::U32(config.intermediate_size)),
        ("attention.head_count", Gguf::U32(heads)),
        ("attention.head_count_kv", Gguf::U32(kv_heads)),
        ("attention.layer_norm_rms_epsilon", Gguf::F32(config.rms_norm_eps)),
        ("rope.freq_base", Gguf::F32(config.rope_theta.or(nested_theta).unwrap_or(10_000.0))),
    ];
    for (key, multiplier) in [
        ("attention.scale", config.attention_multiplier),
        ("embedding_scale", config.embedding_multiplier),
        ("residual_scale", config.residual_multiplier),
        ("logit_scale", config.logits_scaling),
    ] {
        if let Some(multiplier) = multiplier {
            numbers.push((key, Gguf::F32(multiplier)));
        }
    }

    let architecture = family.architecture();
    let mut metadata = vec![("general.architecture".into(), Gguf::String(architecture.into()))];
    for (key, value) in numbers {
        metadata.push((format!("{architecture}.{key}"), value));
    }
    for (key, value) in tokenizer(family, &checkpoint.json("tokenizer.json")?)? {
        metadata.push((key.into(), value));
    }
    Ok(Header { family, heads: heads as usize, kv_heads: kv_heads as usize, metadata })
}

fn tokenizer(family: Family, file: &Value) -> Result<[(&'static str, Gguf); 5]> {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let splitter = &file["pre_tokenizer"];
    let steps = splitter["pretokenizers"].as_array().cloned().unwrap_or(vec![splitter.clone()]);
    let steps: Vec<_> = steps.iter().map(|step| step["type"].clone()).collect();
    if file["model"]["type"] != "BPE" || steps != family.splitter_steps() {
        let (kind, steps) = (&file["model"]["type"], Value::from(steps));
        return Err(format!(
            "its tokenizer is {kind} after {steps}, and only {family:?}'s is supported"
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
        ("tokenizer.ggml.pre", Gguf::String(family.splitter_names()[0].into())),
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
