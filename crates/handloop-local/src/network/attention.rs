//! Causal attention over a cache of 8-bit keys and values, each vector with a scale of its own.

use std::sync::Mutex;

use super::{math::exp, shape::Shape};

/// The inner loops work on this many numbers at once. A head's width is a multiple of it.
pub(super) const LANES: usize = 16;
/// Queries that share one pass over the cache.
const QUERIES: usize = 4;

/// One key-value head's cache.
#[derive(Clone)]
pub(super) struct Head {
    width: usize,
    score_scale: f32,
    /// In blocks of [`LANES`] positions, and in a block by dimension, so that scores need no sum
    /// across lanes.
    keys: Vec<[i8; LANES]>,
    /// By position.
    values: Vec<[i8; LANES]>,
    key_scales: Vec<f32>,
    value_scales: Vec<f32>,
}

/// Adds the batch's keys and values to the cache, and gives what each query attends to.
pub(super) fn attend(
    heads: &mut [Head],
    shape: &Shape,
    queries: &[f32],
    keys: &[f32],
    values: &[f32],
) -> Vec<f32> {
    let (width, group) = (shape.head_width(), shape.heads / shape.kv_heads);
    let mut outputs = vec![Vec::new(); heads.len()];
    let pending = Mutex::new(heads.iter_mut().zip(&mut outputs).enumerate());
    let next = || pending.lock().ok()?.next();
    candle_core::utils::barrier_pool().execute(|_| {
        while let Some((at, (head, output))) = next() {
            let past = head.key_scales.len();
            let pairs =
                keys.chunks(width).zip(values.chunks(width)).skip(at).step_by(shape.kv_heads);
            for (key, value) in pairs {
                head.push(key, value);
            }
            let rows = queries.chunks(shape.width).zip(past + 1..);
            let queries = rows.flat_map(|(row, seen)| {
                row.chunks(width).skip(at * group).take(group).map(move |query| (query, seen))
            });
            *output =
                pulp::Arch::new().dispatch(Attend { head, queries: &queries.collect::<Vec<_>>() });
        }
    });
    let rows = 0..queries.len() / shape.width;
    let pieces = rows.flat_map(|row| {
        outputs.iter().map(move |output| &output[row * group * width..][..group * width])
    });
    pieces.collect::<Vec<_>>().concat()
}

/// Each query comes with the number of positions that it may see.
struct Attend<'a> {
    head: &'a Head,
    queries: &'a [(&'a [f32], usize)],
}

/// pulp compiles this once for each instruction set, as far down as it is inlined.
impl pulp::WithSimd for Attend<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<f32> {
        let mut output = Vec::new();
        let (groups, others) = self.queries.as_chunks::<QUERIES>();
        for group in groups {
            self.head.attend(group, &mut output);
        }
        for query in others {
            self.head.attend(&[*query], &mut output);
        }
        output
    }
}

impl Head {
    pub(super) fn new(shape: &Shape) -> Self {
        let (keys, values, key_scales, value_scales) = Default::default();
        let (width, score_scale) = (shape.head_width(), shape.attention_scale);
        Self { width, score_scale, keys, values, key_scales, value_scales }
    }

    pub(super) fn truncate(&mut self, positions: usize) {
        self.keys.truncate(positions.div_ceil(LANES) * self.width);
        self.values.truncate(positions * self.width / LANES);
        self.key_scales.truncate(positions);
        self.value_scales.truncate(positions);
        // Or else a cache that was once long would keep its memory, uncounted.
        for numbers in [&mut self.keys, &mut self.values] {
            if numbers.capacity() > 3 * numbers.len() {
                numbers.shrink_to_fit();
            }
        }
    }

    fn push(&mut self, key: &[f32], value: &[f32]) {
        let scale = |vector: &[f32]| {
            vector.iter().fold(f32::MIN_POSITIVE, |most, x| most.max(x.abs())) / 127.0
        };
        let quantised = |x: f32, scale: f32| (x / scale + 0.5_f32.copysign(x)) as i8;
        let (position, key_scale, value_scale) = (self.key_scales.len(), scale(key), scale(value));
        let block = position / LANES * self.width;
        self.keys.resize(block + self.width, [0; LANES]);
        for (lanes, x) in self.keys[block..].iter_mut().zip(key) {
            lanes[position % LANES] = quantised(*x, key_scale);
        }
        self.values.extend(
            value
                .as_chunks()
                .0
                .iter()
                .map(|lanes: &[f32; LANES]| lanes.map(|x| quantised(x, value_scale))),
        );
        self.key_scales.push(key_scale);
        self.value_scales.push(value_scale);
    }

    #[inline(always)]
    fn attend<const N: usize>(&self, queries: &[(&[f32], usize); N], output: &mut Vec<f32>) {
        let seen = queries[N - 1].1;
        let mut weights: [Vec<f32>; N] = std::array::from_fn(|_| Vec::with_capacity(seen + LANES));
        let factors = queries.map(|(query, _)| query);
        for block in self.keys.chunks(self.width).take(seen.div_ceil(LANES)) {
            let scores = weighted_sums(block.iter(), factors, self.width);
            for n in 0..N {
                weights[n].extend_from_slice(&scores[n]);
            }
        }
        for n in 0..N {
            self.softmax(&mut weights[n][..queries[n].1]);
            weights[n][queries[n].1..].fill(0.0);
        }
        let (start, chunks) = (output.len(), self.width / LANES);
        output.resize(start + N * self.width, 0.0);
        for chunk in 0..chunks {
            let sums = weighted_sums(
                self.values[chunk..].iter().step_by(chunks),
                weights.each_ref().map(|row| &row[..]),
                seen,
            );
            for (n, sum) in sums.iter().enumerate() {
                output[start + n * self.width + chunk * LANES..][..LANES].copy_from_slice(sum);
            }
        }
    }

    /// Turns raw scores into the weights of the raw values, so both scales are applied here.
    #[inline(always)]
    fn softmax(&self, scores: &mut [f32]) {
        for (score, scale) in scores.iter_mut().zip(&self.key_scales) {
            *score *= scale * self.score_scale;
        }
        let highest = scores.iter().copied().fold(f32::MIN, f32::max);
        for score in scores.iter_mut() {
            // A smaller weight changes nothing, and would make slow subnormal numbers.
            *score = exp((*score - highest).max(-40.0));
        }
        let share = scores.iter().sum::<f32>().recip();
        for (score, scale) in scores.iter_mut().zip(&self.value_scales) {
            *score *= scale * share;
        }
    }
}

/// For each list of factors, the sum of the first `count` rows, each times its factor.
#[inline(always)]
fn weighted_sums<'a, const N: usize>(
    rows: impl Iterator<Item = &'a [i8; LANES]>,
    factors: [&[f32]; N],
    count: usize,
) -> [[f32; LANES]; N] {
    let mut sums = [[0.0; LANES]; N];
    for (at, row) in (0..count).zip(rows) {
        for n in 0..N {
            let factor = factors[n][at];
            for lane in 0..LANES {
                sums[n][lane] += factor * f32::from(row[lane]);
            }
        }
    }
    sums
}

#[cfg(test)]
#[path = "attention_tests.rs"]
mod tests;
