use std::path::{Path, PathBuf};

use handloop::{Deltas, Message, Model, ModelError, Request, Response, Settings, Value, json};
use handloop_local::{LocalModel, LocalModelBuilder};

pub struct Checkpoint(pub tempfile::TempDir);

impl Checkpoint {
    pub fn new() -> Self {
        Self::of("llama")
    }

    /// A tiny model with random weights.
    pub fn of(architecture: &str) -> Self {
        let checkpoint = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(checkpoint.folder()).unwrap();

        let visible = |byte: &u8| matches!(byte, 33..=126 | 161..=172 | 174..);
        let bytes = (0..=255).filter(visible).map(char::from).chain(('\u{100}'..).take(68));
        let chat = vec!["<|im_start|>", "<|im_end|>"];
        let (special, tags, splitter) = match architecture {
            "llama" => (
                chat,
                vec!["<tool_call>", "<tool_call>[", "<tool_calls", "<tool", "_call"],
                json!({"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]}),
            ),
            "smollm3" => (
                chat,
                vec!["<tool_call>", "</tool_call>", "<think>", "</think>"],
                json!({"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]}),
            ),
            _ => (
                vec!["<|end_of_text|>", "<|start_of_role|>", "<|end_of_role|>", "<|tool_call|>"],
                vec!["<|tool_call|>[", "<|tool_call|>[{"],
                json!({"type": "ByteLevel"}),
            ),
        };
        let tokens: Vec<_> = special
            .iter()
            .chain(&tags)
            .map(|word| word.to_string())
            .chain(bytes.map(String::from))
            .collect();
        let added = special
            .iter()
            .zip(0..)
            .map(|(token, id)| json!({"id": id, "content": token, "special": true}));
        checkpoint.put_json("tokenizer.json", &json!({
            "added_tokens": added.collect::<Vec<_>>(),
            "pre_tokenizer": splitter,
            "model": {"type": "BPE", "vocab": tokens.iter().zip(0..).collect::<Value>(), "merges": []},
        }));
        let mut config = Self::config();
        config["model_type"] = architecture.into();
        checkpoint.put_json("config.json", &config);

        let mut shapes = vec![
            ("model.embed_tokens".to_owned(), vec![tokens.len(), 32]),
            ("model.norm".into(), vec![32]),
        ];
        let parts = [
            ("input_layernorm", vec![32]),
            ("post_attention_layernorm", vec![32]),
            ("self_attn.q_proj", vec![32, 32]),
            ("self_attn.k_proj", vec![16, 32]),
            ("self_attn.v_proj", vec![16, 32]),
            ("self_attn.o_proj", vec![32, 32]),
            ("mlp.gate_proj", vec![32, 32]),
            ("mlp.up_proj", vec![32, 32]),
            ("mlp.down_proj", vec![32, 32]),
        ];
        shapes.extend(parts.map(|(part, shape)| (format!("model.layers.0.{part}"), shape)));
        // As on the hub, the larger families come in shards.
        let (mut rng, mut index) = (fastrand::Rng::with_seed(1), json!({}));
        let per_file = if architecture == "llama" { shapes.len() } else { 6 };
        for (number, shapes) in shapes.chunks(per_file).enumerate() {
            let file_name = match architecture {
                "llama" => "model.safetensors".into(),
                _ => format!("model-{number}.safetensors"),
            };
            let (mut header, mut data) = (json!({}), Vec::new());
            for (name, shape) in shapes {
                let (name, from) = (format!("{name}.weight"), data.len());
                let count: usize = shape.iter().product();
                data.extend((0..count).flat_map(|_| (rng.f32() - 0.5).to_le_bytes()));
                header[&name] =
                    json!({"dtype": "F32", "shape": shape, "data_offsets": [from, data.len()]});
                index["weight_map"][name] = file_name.clone().into();
            }
            let header = header.to_string();
            let file = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat();
            std::fs::write(checkpoint.folder().join(file_name), file).unwrap();
        }
        checkpoint.put_json("model.safetensors.index.json", &index);
        checkpoint
    }

    pub fn config() -> Value {
        json!({
            "model_type": "llama", "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
            "num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 100_000, "rms_norm_eps": 1e-5,
        })
    }

    pub fn put_json(&self, name: &str, value: &Value) {
        std::fs::write(self.folder().join(name), value.to_string()).unwrap();
    }

    pub fn folder(&self) -> PathBuf {
        self.0.path().join("model")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    pub fn builder(&self, source: impl AsRef<Path>) -> LocalModelBuilder {
        LocalModel::builder().source(source.as_ref().to_str().unwrap()).cache_dir(self.cache())
    }

    pub async fn load(&self) -> Result<LocalModel, ModelError> {
        self.builder(self.folder()).load().await
    }
}

pub fn babble(seed: u64, limit: u64) -> Settings {
    Settings::new().with_temperature(2.0).with_seed(seed).with_max_output_tokens(limit)
}

pub async fn ask(
    model: &LocalModel,
    prompt: &str,
    settings: Settings,
) -> Result<Response, ModelError> {
    model
        .respond(Request::new(&[Message::user(prompt)]).with_settings(&settings), Deltas::default())
        .await
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, ModelError>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{words:?} is not in {error:?}");
}
