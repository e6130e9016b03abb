//! Q8_0: a weight is `scale * q`, where `q` has eight bits and a block shares the scale.

use std::{arch::x86_64::__m256, array};

use half::f16;
use pulp::{cast, x86::V3};

use super::tile::{BLOCK, OUTPUTS, Tile, scaled};

#[derive(Clone, Default)]
#[repr(align(64))]
pub(super) struct Q8 {
    scales: [[f32; 8]; 2],
    /// For each pair of inputs and each register, the two weights of eight outputs.
    pairs: [[[[u8; 2]; 8]; 2]; BLOCK / 2],
}

/// A block of a row. At 16 bits, the sum of its products still fits 32.
pub(super) struct Block {
    scale: f32,
    pairs: [[i16; 2]; BLOCK / 2],
}

impl Tile for Q8 {
    type Block = Block;

    fn arrange(data: &[u8], outputs: usize, blocks_a_row: usize) -> Vec<Self> {
        let mut tiles = vec![Self::default(); outputs / OUTPUTS * blocks_a_row];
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
        tiles
    }

    #[inline(always)]
    fn quantise(numbers: &[f32; BLOCK]) -> Block {
        let (scale, rounded) = scaled(numbers, f32::from(i16::MAX));
        Block { scale, pairs: cast(rounded.map(|number| number as i16)) }
    }

    #[inline(always)]
    fn multiply<const N: usize>(
        simd: V3,
        tiles: &[Self],
        rows: &[&[Block]; N],
    ) -> [[f32; OUTPUTS]; N] {
        let V3 { avx, avx2, fma, .. } = simd;
        let mut totals: [[__m256; 2]; N] = [[avx._mm256_setzero_ps(); 2]; N];
        for (at, tile) in tiles.iter().enumerate() {
            let blocks: [&Block; N] = array::from_fn(|n| &rows[n][at]);
            let mut sums = [[avx._mm256_setzero_si256(); 2]; N];
            for (pair, [first, second]) in tile.pairs.iter().enumerate() {
                let weights = [
                    avx2._mm256_cvtepi8_epi16(cast(*first)),
                    avx2._mm256_cvtepi8_epi16(cast(*second)),
                ];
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
}
