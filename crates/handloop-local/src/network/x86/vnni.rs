//! The Q4_K kernel for a CPU with AVX-512 and its VNNI, where a tile's outputs are one register.
//!
//! It does the arithmetic of the AVX2 kernel in the same order, so the two agree to the bit.

use std::{arch::x86_64::*, array};

use pulp::cast;

use super::{
    q4::{Block, Q4},
    tile::OUTPUTS,
};

/// The rows that share one pass over a tile. Fewer would wait for each other's sums.
const ROWS: usize = 8;

/// Proof that this CPU has the instructions.
#[derive(Clone, Copy)]
pub(super) struct Vnni(());

impl Vnni {
    pub(super) fn detect() -> Option<Self> {
        let is_there =
            is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
        is_there.then_some(Self(()))
    }

    /// Fills `sums` with the outputs of one group of tiles, for each of the rows.
    #[expect(unsafe_code, reason = "pulp has no VNNI instructions")]
    pub(super) fn multiply_all(self, tiles: &[Q4], rows: &[&[Block]], sums: &mut [[f32; OUTPUTS]]) {
        // SAFETY: the function needs only the two features, which `detect` found before it made `self`.
        unsafe { multiply_all(tiles, rows, sums) }
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn multiply_all(tiles: &[Q4], rows: &[&[Block]], sums: &mut [[f32; OUTPUTS]]) {
    let ((rows, other_rows), (sums, other_sums)) = (rows.as_chunks::<ROWS>(), sums.as_chunks_mut());
    for (rows, sums) in rows.iter().zip(sums) {
        *sums = multiply(tiles, rows);
    }
    for (row, sum) in other_rows.iter().zip(other_sums) {
        [*sum] = multiply(tiles, &[*row]);
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn multiply<const N: usize>(tiles: &[Q4], rows: &[&[Block]; N]) -> [[f32; OUTPUTS]; N] {
    let low_half = _mm512_set1_epi8(0xf);
    let rows: [&[Block]; N] = array::from_fn(|n| &rows[n][..tiles.len()]);
    let mut totals = [_mm512_setzero_ps(); N];
    for (at, tile) in tiles.iter().enumerate() {
        let mut sums = [_mm512_setzero_si512(); N];
        for (eight, packed) in tile.weights.iter().enumerate() {
            let packed: __m512i = cast(*packed);
            for (half, shifted) in [packed, _mm512_srli_epi32::<4>(packed)].into_iter().enumerate()
            {
                let weights = _mm512_and_si512(shifted, low_half);
                for n in 0..N {
                    let inputs = _mm512_set1_epi32(cast(rows[n][at].quads[2 * eight + half]));
                    sums[n] = _mm512_dpbusd_epi32(sums[n], weights, inputs);
                }
            }
        }
        let (scales, offsets) = (widened(tile.scales), widened(tile.offsets));
        for n in 0..N {
            let block = &rows[n][at];
            let scales = _mm512_mul_ps(scales, _mm512_set1_ps(block.scale));
            let total = _mm512_fmadd_ps(_mm512_cvtepi32_ps(sums[n]), scales, totals[n]);
            totals[n] = _mm512_fnmadd_ps(offsets, _mm512_set1_ps(block.sum), total);
        }
    }
    totals.map(cast)
}

#[target_feature(enable = "avx512f")]
fn widened(numbers: [[u16; 8]; 2]) -> __m512 {
    cast(_mm512_slli_epi32::<15>(_mm512_cvtepu16_epi32(cast(numbers))))
}
