//! What the kernels for the two kinds of weight have in common.

use pulp::x86::V3;

/// The numbers that share a scale.
pub(super) const BLOCK: usize = 32;
/// The outputs of a tile: two registers of sums.
pub(super) const OUTPUTS: usize = 16;

/// The weights of [`OUTPUTS`] outputs for one block of inputs.
pub(super) trait Tile: Sized + Sync {
    /// A block of a row, as this kind of tile multiplies it.
    type Block: Sync;

    /// Arranges a matrix's bytes by group of outputs, and then along the inputs.
    fn arrange(data: &[u8], outputs: usize, blocks_a_row: usize) -> Vec<Self>;

    fn quantise(numbers: &[f32; BLOCK]) -> Self::Block;

    /// The outputs of one group of tiles, for each of the rows.
    fn multiply<const N: usize>(
        simd: V3,
        tiles: &[Self],
        rows: &[&[Self::Block]; N],
    ) -> [[f32; OUTPUTS]; N];
}

/// The scale at which the largest of `numbers` is `most`, and each of them at that scale.
#[inline(always)]
pub(super) fn scaled(numbers: &[f32; BLOCK], most: f32) -> (f32, [i32; BLOCK]) {
    // Adding this leaves a float no bits for a fraction, so its low bits are the rounded number.
    const ROUND: f32 = 12_582_912.0;
    // Without their signs, floats are ordered as their bits are, and that loop is vectorised.
    let mut largest = 1e-30_f32.to_bits();
    for number in numbers {
        largest = largest.max(number.abs().to_bits());
    }
    let scale = f32::from_bits(largest) / most;
    let mut rounded = [0; BLOCK];
    for (rounded, number) in rounded.iter_mut().zip(numbers) {
        *rounded = (number * scale.recip() + ROUND).to_bits().wrapping_sub(ROUND.to_bits()) as i32;
    }
    (scale, rounded)
}
