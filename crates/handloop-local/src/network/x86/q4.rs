//! Q4_K: a weight is `scale * q - offset`, where `q` has four bits and a block shares the rest.

use std::{arch::x86_64::__m256, array};

use half::f16;
use pulp::{cast, x86::V3};

use super::tile::{BLOCK, OUTPUTS, Tile, scaled};

/// In a file, this many blocks are stored together.
const BLOCKS_TOGETHER: usize = 8;
/// Two factors, twelve bytes of scales and offsets, and the weights.
const STORED_BYTES: usize = 2 + 2 + 12 + BLOCKS_TOGETHER * BLOCK / 2;

#[derive(Clone, Default)]
#[repr(align(64))]
pub(super) struct Q4 {
    /// A [`narrowed`] number for each output.
    pub(super) scales: [[u16; 8]; 2],
    pub(super) offsets: [[u16; 8]; 2],
    /// For each eight inputs and each register, four bytes for each of eight outputs. Their low
    /// halves are the weights of the first four inputs, and their high halves those of the others.
    pub(super) weights: [[[[u8; 4]; 8]; 2]; BLOCK / 8],
}

pub(super) struct Block {
    pub(super) scale: f32,
    pub(super) sum: f32,
    pub(super) quads: [[i8; 4]; BLOCK / 4],
}

impl Tile for Q4 {
    type Block = Block;

    fn arrange(data: &[u8], outputs: usize, blocks_a_row: usize) -> Vec<Self> {
        let mut tiles = vec![Self::default(); outputs / OUTPUTS * blocks_a_row];
        let rows = data.as_chunks::<STORED_BYTES>().0.chunks(blocks_a_row / BLOCKS_TOGETHER);
        for (output, row) in rows.enumerate() {
            let tiles = tiles[output / OUTPUTS * blocks_a_row..].chunks_mut(BLOCKS_TOGETHER);
            for (tiles, stored) in tiles.zip(row) {
                for (block, tile) in tiles.iter_mut().enumerate() {
                    tile.fill(output % OUTPUTS, stored, block);
                }
            }
        }
        tiles
    }

    #[inline(always)]
    fn quantise(numbers: &[f32; BLOCK]) -> Block {
        let (scale, rounded) = scaled(numbers, 127.0);
        let sum = scale * rounded.iter().sum::<i32>() as f32;
        Block { scale, sum, quads: cast(rounded.map(|number| number as i8)) }
    }

    #[inline(always)]
    fn multiply<const N: usize>(
        simd: V3,
        tiles: &[Self],
        rows: &[&[Block]; N],
    ) -> [[f32; OUTPUTS]; N] {
        let V3 { avx, avx2, fma, .. } = simd;
        let (low_half, ones) = (avx._mm256_set1_epi8(0xf), avx._mm256_set1_epi16(1));
        let mut totals: [[__m256; 2]; N] = [[avx._mm256_setzero_ps(); 2]; N];
        for (at, tile) in tiles.iter().enumerate() {
            let blocks: [&Block; N] = array::from_fn(|n| &rows[n][at]);
            // A lane adds up 16 products of at most 15 * 127, which fits its 16 bits.
            let mut sums = [[avx._mm256_setzero_si256(); 2]; N];
            for (eight, [first, second]) in tile.weights.iter().enumerate() {
                let mut packed = [cast(*first), cast(*second)];
                for half in 0..2 {
                    let weights = [
                        avx2._mm256_and_si256(packed[0], low_half),
                        avx2._mm256_and_si256(packed[1], low_half),
                    ];
                    packed = [
                        avx2._mm256_srli_epi16::<4>(packed[0]),
                        avx2._mm256_srli_epi16::<4>(packed[1]),
                    ];
                    for (sums, block) in sums.iter_mut().zip(blocks) {
                        let inputs = avx._mm256_set1_epi32(cast(block.quads[2 * eight + half]));
                        for (sum, weights) in sums.iter_mut().zip(weights) {
                            *sum = avx2
                                ._mm256_add_epi16(*sum, avx2._mm256_maddubs_epi16(weights, inputs));
                        }
                    }
                }
            }
            for register in 0..2 {
                let scales = widened(simd, tile.scales[register]);
                let offsets = widened(simd, tile.offsets[register]);
                for n in 0..N {
                    let sum =
                        avx._mm256_cvtepi32_ps(avx2._mm256_madd_epi16(sums[n][register], ones));
                    let scales = avx._mm256_mul_ps(scales, avx._mm256_set1_ps(blocks[n].scale));
                    let total = fma._mm256_fmadd_ps(sum, scales, totals[n][register]);
                    let inputs = avx._mm256_set1_ps(blocks[n].sum);
                    totals[n][register] = fma._mm256_fnmadd_ps(offsets, inputs, total);
                }
            }
        }
        totals.map(cast)
    }
}

impl Q4 {
    /// Takes one output's weights from one of the blocks that are stored together.
    fn fill(&mut self, output: usize, stored: &[u8; STORED_BYTES], block: usize) {
        let (register, lane) = (output / 8, output % 8);
        let factor = |at: usize| f16::from_le_bytes([stored[at], stored[at + 1]]).to_f32();
        // Scales and offsets have six bits. Those of the last four blocks are in two pieces.
        let small = &stored[4..16];
        let (scale, offset) = match block {
            0..4 => (small[block] & 63, small[block + 4] & 63),
            _ => (
                (small[block + 4] & 15) | (small[block - 4] >> 6 << 4),
                (small[block + 4] >> 4) | (small[block] >> 6 << 4),
            ),
        };
        self.scales[register][lane] = narrowed(factor(0) * f32::from(scale));
        self.offsets[register][lane] = narrowed(factor(2) * f32::from(offset));

        // Two blocks share their bytes, and the first has the low halves.
        let bytes = &stored[16 + block / 2 * BLOCK..][..BLOCK];
        let weight = |input: usize| bytes[input] >> (block % 2 * 4) & 15;
        for (eight, weights) in self.weights.iter_mut().enumerate() {
            weights[register][lane] =
                array::from_fn(|at| weight(8 * eight + at) | weight(8 * eight + 4 + at) << 4);
        }
    }
}

/// A positive number in 16 bits: all of its exponent, and the first eight bits of its fraction.
/// An `f16` would make the smallest scales subnormal, which is slow.
fn narrowed(number: f32) -> u16 {
    ((number.abs().to_bits() + (1 << 14)) >> 15) as u16
}

#[inline(always)]
fn widened(V3 { avx2, .. }: V3, numbers: [u16; 8]) -> __m256 {
    cast(avx2._mm256_slli_epi32::<15>(avx2._mm256_cvtepu16_epi32(cast(numbers))))
}
