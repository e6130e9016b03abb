//! Causal attention over a cache of 8-bit keys and values, each vector with a scale of its own.

use std::sync::Mutex;

use pulp::Simd;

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
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let mut output = Vec::new();
        let (groups, others) = self.queries.as_chunks::<QUERIES>();
        for group in groups {
            self.head.attend(simd, group, &mut output);
        }
        for query in others {
            self.head.attend(simd, &[*query], &mut output);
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
    fn attend<const N: usize>(
        &self,
        simd: impl Simd,
        queries: &[(&[f32], usize); N],
        output: &mut Vec<f32>,
    ) {
        let seen = queries[N - 1].1;
        let mut weights: [Vec<f32>; N] = std::array::from_fn(|_| Vec::with_capacity(seen + LANES));
        let factors = interleaved(queries.map(|(query, _)| query), self.width);
        for block in self.keys.chunks(self.width).take(seen.div_ceil(LANES)) {
            let scores = weighted_sums(simd, block, 1, &factors);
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
        let factors = interleaved(weights.each_ref().map(|row| &row[..]), seen);
        for chunk in 0..chunks {
            let sums = weighted_sums(simd, &self.values[chunk..], chunks, &factors);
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
        let highest = fold_in_lanes(scores, f32::MIN, |a, b| if a > b { a } else { b });
        for score in scores.iter_mut() {
            // A smaller weight changes nothing, and would make slow subnormal numbers.
            *score = exp((*score - highest).max(-40.0));
        }
        let share = fold_in_lanes(scores, 0.0, |a, b| a + b).recip();
        for (score, scale) in scores.iter_mut().zip(&self.value_scales) {
            *score *= scale * share;
        }
    }
}

/// A fold in an order that the compiler can vectorise.
#[inline(always)]
fn fold_in_lanes(numbers: &[f32], start: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, others) = numbers.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], chunk[lane]);
        }
    }
    lanes.iter().chain(others).copied().fold(start, join)
}

/// The first `count` numbers of each list, side by side.
#[inline(always)]
fn interleaved<const N: usize>(lists: [&[f32]; N], count: usize) -> Vec<[f32; N]> {
    let mut columns = vec![[0.0; N]; count];
    for (n, list) in lists.iter().enumerate() {
        for (column, number) in columns.iter_mut().zip(*list) {
            column[n] = *number;
        }
    }
    columns
}

/// `N` sums of the rows that are `step` apart. Each row has a factor for each sum.
///
/// Inlined, it would keep the sums in its caller's memory and not in registers.
#[inline(never)]
fn weighted_sums<const N: usize>(
    simd: impl Simd,
    rows: &[[i8; LANES]],
    step: usize,
    factors: &[[f32; N]],
) -> [[f32; LANES]; N] {
    simd.vectorize(
        #[inline(always)]
        || {
            let mut sums = [[0.0; LANES]; N];
            for (row, factors) in rows.iter().step_by(step).zip(factors) {
                for n in 0..N {
                    for lane in 0..LANES {
                        sums[n][lane] += factors[n] * f32::from(row[lane]);
                    }
                }
            }
            sums
        },
    )
}

#[cfg(test)]
#[path = "attention_tests.rs"]
mod tests;
