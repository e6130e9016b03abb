//! Reads a network from a GGUF file, and checks that it is one that we can run.

use std::{
    fs::File,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use candle_core::{
    Device,
    quantized::{QTensor, gguf_file::Content},
};

use super::{Layer, Network, ROPE_PERIOD, Scales, attention::LANES, matrix::Matrix, shape::Shape};
use crate::{
    error::{Result, damaged},
    family::Family,
    metadata::Metadata,
    names,
};

const MAX_THREADS: usize = 4;

impl Network {
    /// `report` is told the bytes read so far.
    pub(crate) fn load(
        path: &Path,
        content: &Content,
        report: &(dyn Fn(u64) + Sync),
    ) -> Result<Self> {
        let metadata = Metadata(content);
        let shape = Shape::read(&metadata)?;
        if let Some(name) = content.tensor_infos.keys().find(|name| !names::is_known(name)) {
            return Err(format!("it has the tensor `{name}`, which plain `llama` does not").into());
        }
        let reader = Reader { path, content, shape, report, done: AtomicU64::new(0) };
        let (count, hidden) =
            (metadata.number("block_count")?, metadata.number("feed_forward_length")?);
        let vocabulary = metadata.get("tokenizer.ggml.tokens")?.to_vec()?.len();
        let embedding = reader.tensor(names::EMBEDDING, &[vocabulary, shape.width])?;
        let output = if content.tensor_infos.contains_key(names::OUTPUT) {
            reader.matrix(names::OUTPUT, vocabulary, shape.width)?
        } else {
            Matrix::new(embedding.clone(), shape.width)?
        };

        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let (reader, share) = (&reader, count.div_ceil(threads));
        let read =
            |from| (from..count.min(from + share)).map(|at| reader.layer(at, hidden)).collect();
        let layers = thread::scope(|scope| {
            let threads: Vec<_> =
                (0..count).step_by(share).map(|from| scope.spawn(move || read(from))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().map_err(|_| "a tensor is malformed")?)
                .collect::<Result<Vec<Vec<_>>>>()
        })?;
        let layers = layers.into_iter().flatten().collect();
        let scales = Scales {
            embedding: metadata.float("embedding_scale", 1.0)?,
            residual: metadata.float("residual_scale", 1.0)?,
            logits: metadata.float("logit_scale", 1.0)?.recip(),
        };
        let parameters =
            content.tensor_infos.values().map(|info| info.shape.elem_count() as u64).sum();
        Ok(Self {
            shape,
            parameters,
            scales,
            embedding,
            layers,
            norm: reader.vector(names::NORM)?,
            output,
        })
    }
}

impl Shape {
    fn read(metadata: &Metadata<'_>) -> Result<Self> {
        if let Some(kind) =
            metadata.text(&metadata.key("rope.scaling.type")).ok().filter(|kind| *kind != "none")
        {
            return Err(format!("its RoPE scaling, `{kind}`, is not supported").into());
        }
        let heads = metadata.number("attention.head_count")?;
        let width = metadata.number("embedding_length")?;
        let shape = Self {
            context: metadata.number("context_length")?,
            kv_heads: metadata.number("attention.head_count_kv").unwrap_or(heads),
            epsilon: metadata.float("attention.layer_norm_rms_epsilon", 1e-5)?,
            rope_base: metadata.float("rope.freq_base", 10_000.0)?,
            attention_scale: metadata
                .float("attention.scale", ((width / heads) as f32).sqrt().recip())?,
            width,
            heads,
        };
        if !width.is_multiple_of(heads * LANES) || !heads.is_multiple_of(shape.kv_heads) {
            let why = format!("its attention heads are of a size that is not supported: {shape:?}");
            return Err(why.into());
        }
        Ok(shape)
    }
}

struct Reader<'a> {
    path: &'a Path,
    content: &'a Content,
    shape: Shape,
    report: &'a (dyn Fn(u64) + Sync),
    done: AtomicU64,
}

impl Reader<'_> {
    fn layer(&self, at: usize, hidden: usize) -> Result<Layer> {
        let (width, kv_width) = (self.shape.width, self.shape.head_width() * self.shape.kv_heads);
        let name = |part| format!("blk.{at}.{part}.weight");
        let skips_rope = Metadata(self.content).family()? == Family::SmolLm3;
        Ok(Layer {
            has_rope: !(skips_rope && (at + 1).is_multiple_of(ROPE_PERIOD)),
            attention_norm: self.vector(&name("attn_norm"))?,
            query: self.matrix(&name("attn_q"), width, width)?,
            key: self.matrix(&name("attn_k"), kv_width, width)?,
            value: self.matrix(&name("attn_v"), kv_width, width)?,
            attention_output: self.matrix(&name("attn_output"), width, width)?,
            feed_norm: self.vector(&name("ffn_norm"))?,
            gate: self.matrix(&name("ffn_gate"), hidden, width)?,
            up: self.matrix(&name("ffn_up"), hidden, width)?,
            down: self.matrix(&name("ffn_down"), width, hidden)?,
        })
    }

    fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Matrix> {
        Matrix::new(self.tensor(name, &[outputs, inputs])?, inputs)
    }

    fn vector(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.tensor(name, &[self.shape.width])?.dequantize(&Device::Cpu)?.to_vec1()?)
    }

    fn tensor(&self, name: &str, dimensions: &[usize]) -> Result<Arc<QTensor>> {
        let info =
            self.content.tensor_infos.get(name).filter(|info| info.shape.dims() == dimensions);
        let info =
            info.ok_or_else(|| format!("it has no tensor `{name}` of the shape {dimensions:?}"))?;
        let tensor =
            info.read(&mut File::open(self.path)?, self.content.tensor_data_offset, &Device::Cpu);
        let tensor = tensor.map_err(|why| damaged(self.path, why))?;
        let bytes = tensor.storage_size_in_bytes() as u64;
        (self.report)(self.done.fetch_add(bytes, Relaxed) + bytes);
        Ok(Arc::new(tensor))
    }
}
