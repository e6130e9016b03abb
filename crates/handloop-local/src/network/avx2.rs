//! Multiplies by a Q8_0 matrix on an x86 CPU that has AVX2 but not VNNI.
//!
//! There candle takes one dot product at a time, and so reads a prompt no faster than it writes.

use std::{arch::x86_64::__m256, array, sync::Mutex};

use candle_core::quantized::{GgmlDType, QTensor};
use half::f16;
use pulp::{cast, x86::V3};

/// The numbers that share a scale.
const BLOCK: usize = 32;
/// The outputs of a tile: two registers of sums.
const OUTPUTS: usize = 16;
/// The rows that share one pass over a tile. With more, the sums would not fit the registers.
const ROWS: usize = 4;

pub(super) struct Tiles {
    simd: V3,
    /// By group of outputs, and then along the inputs.
    tiles: Vec<Tile>,
    blocks_a_row: usize,
}

#[derive(Clone, Default)]
#[repr(align(64))]
struct Tile {
    scales: [[f32; 8]; 2],
    /// For each pair of inputs and each register, the two weights of eight outputs.
    pairs: [[[[u8; 2]; 8]; 2]; BLOCK / 2],
}

/// A block of a row. At 16 bits, the sum of its products still fits 32.
struct Block {
    scale: f32,
    pairs: [[i16; 2]; BLOCK / 2],
}

impl Tiles {
    pub(super) fn is_faster_than_candle() -> bool {
        !is_x86_feature_detected!("avx512vnni") && !is_x86_feature_detected!("avxvnni")
    }

    /// `None` if the CPU or the matrix is of another kind.
    pub(super) fn new(weights: &QTensor) -> Option<Self> {
        let (simd, (outputs, inputs)) = (V3::try_new()?, weights.shape().dims2().ok()?);
        let fits = outputs.is_multiple_of(OUTPUTS) && inputs.is_multiple_of(BLOCK) && inputs > 0;
        if weights.dtype() != GgmlDType::Q8_0 || !fits {
            return None;
        }
        let (blocks_a_row, data) = (inputs / BLOCK, weights.data().ok()?);
        let mut tiles = vec![Tile::default(); outputs / OUTPUTS * blocks_a_row];
        for (output, row) in data.as_chunks::<{ 2 + BLOCK }>().0.chunks(blocks_a_row).enumerate() {
            let (register, lane) = (output % OUTPUTS / 8, output % 8);
            let tiles = &mut tiles[output / OUTPUTS * blocks_a_row..];
            for (tile, [low, high, weights @ ..]) in tiles.iter_mut().zip(row) {
                tile.scales[register][lane] = f16::from_le_bytes([*low, *high]).to_f32();
                for (pairs, pair) in tile.pairs.iter_mut().zip(weights.as_chunks().0) {
                    pairs[register][lane] = *pair;
                }
            }
        }
        Some(Self { simd, tiles, blocks_a_row })
    }

    /// Multiplies each row of `rows`. A row's result does not depend on the others.
    pub(super) fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let blocks: Vec<_> = rows.as_chunks().0.iter().map(Block::new).collect();
        let rows: Vec<_> = blocks.chunks(self.blocks_a_row).collect();
        let groups = self.tiles.chunks(self.blocks_a_row);
        let mut sums = vec![[0.0; OUTPUTS]; groups.len() * rows.len()];

        let pending = Mutex::new(groups.zip(sums.chunks_mut(rows.len().max(1))));
        let next = || pending.lock().ok()?.next();
        candle_core::utils::barrier_pool().execute(|_| {
            while let Some((tiles, sums)) = next() {
                self.simd.vectorize(
                    #[inline(always)]
                    || multiply_all(self.simd, tiles, &rows, sums),
                );
            }
        });
        let by_row = (0..rows.len()).flat_map(|row| sums.iter().skip(row).step_by(rows.len()));
        by_row.copied().collect::<Vec<_>>().into_flattened()
    }
}

impl Block {
    fn new(numbers: &[f32; BLOCK]) -> Self {
        let most = numbers.iter().fold(1e-30_f32, |most, x| most.max(x.abs()));
        let scale = most / f32::from(i16::MAX);
        let quantised = |x: f32| (x * scale.recip() + 0.5_f32.copysign(x)) as i16;
        Self { scale, pairs: cast(numbers.map(quantised)) }
    }
}

#[inline(always)]
fn multiply_all(simd: V3, tiles: &[Tile], rows: &[&[Block]], sums: &mut [[f32; OUTPUTS]]) {
    let ((rows, other_rows), (sums, other_sums)) = (rows.as_chunks::<ROWS>(), sums.as_chunks_mut());
    for (rows, sums) in rows.iter().zip(sums) {
        *sums = multiply(simd, tiles, rows);
    }
    for (row, sum) in other_rows.iter().zip(other_sums) {
        [*sum] = multiply(simd, tiles, &[*row]);
    }
}

#[inline(always)]
fn multiply<const N: usize>(simd: V3, tiles: &[Tile], rows: &[&[Block]; N]) -> [[f32; OUTPUTS]; N] {
    let V3 { avx, avx2, fma, .. } = simd;
    let mut totals: [[__m256; 2]; N] = [[avx._mm256_setzero_ps(); 2]; N];
    for (at, tile) in tiles.iter().enumerate() {
        let blocks: [&Block; N] = array::from_fn(|n| &rows[n][at]);
        let mut sums = [[avx._mm256_setzero_si256(); 2]; N];
        for (pair, [first, second]) in tile.pairs.iter().enumerate() {
            let weights =
                [avx2._mm256_cvtepi8_epi16(cast(*first)), avx2._mm256_cvtepi8_epi16(cast(*second))];
            for (sums, block) in sums.iter_mut().zip(blocks) {
                let inputs = avx._mm256_set1_epi32(cast(block.pairs[pair]));
                for (sum, weights) in sums.iter_mut().zip(weights) {
                    *sum = avx2._mm256_add_epi32(*sum, avx2._mm256_madd_epi16(weights, inputs));
                }
            }
        }
        for n in 0..N {
            let scale = avx._mm256_set1_ps(blocks[n].scale);
            for ((total, sum), scales) in totals[n].iter_mut().zip(sums[n]).zip(tile.scales) {
                let scales = avx._mm256_mul_ps(cast(scales), scale);
                *total = fma._mm256_fmadd_ps(avx._mm256_cvtepi32_ps(sum), scales, *total);
            }
        }
    }
    totals.map(cast)
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn the_product_is_that_of_the_plain_numbers_however_the_rows_are_batched() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = |count| (0..count).map(|_| rng.f32() * 4.0 - 2.0).collect::<Vec<f32>>();
        let (mut weights, mut rows) = (random(48 * 96), random(7 * 96));
        // The largest sum that a block can have, and the smallest.
        weights[..BLOCK].fill(-2.0);
        rows[..BLOCK].fill(-2.0);
        rows[BLOCK..2 * BLOCK].fill(0.0);
        let weights = Tensor::from_vec(weights, (48, 96), &Device::Cpu).unwrap();
        assert!(Tiles::new(&QTensor::quantize(&weights, GgmlDType::Q4_0).unwrap()).is_none());
        let weights = QTensor::quantize(&weights, GgmlDType::Q8_0).unwrap();
        let Some(tiles) = Tiles::new(&weights) else { return assert!(!V3::is_available()) };

        let found = tiles.apply(&rows);
        assert_eq!(found, rows.chunks(96).flat_map(|row| tiles.apply(row)).collect::<Vec<_>>());
        assert_eq!(found.len(), 7 * 48);
        let plain: Vec<Vec<f32>> = weights.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap();
        for (at, found) in found.iter().enumerate() {
            let products = plain[at % 48].iter().zip(&rows[at / 48 * 96..]).map(|(w, x)| w * x);
            assert!((found - products.sum::<f32>()).abs() < 0.002, "{at}");
        }
    }
}
