//! Matrix products for an x86 CPU that has AVX2, where candle's are slow.

mod q4;
mod q8;
mod tile;

use std::sync::Mutex;

use candle_core::quantized::{GgmlDType, QTensor};
use pulp::x86::V3;

use tile::{BLOCK, OUTPUTS, Tile};

/// The rows that share one pass over a tile. With more, the sums would not fit the registers.
const ROWS: usize = 4;

pub(super) struct Tiles {
    simd: V3,
    weights: Weights,
    blocks_a_row: usize,
}

enum Weights {
    Q4(Vec<q4::Q4>),
    Q8(Vec<q8::Q8>),
}

impl Tiles {
    /// candle wins only with Q8_0 on a CPU that has VNNI. With Q4_K there, it reads a prompt a
    /// little faster, but writes at half the speed and keeps the weights twice.
    pub(super) fn is_faster_than_candle(kind: GgmlDType) -> bool {
        let has_vnni =
            is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni");
        kind != GgmlDType::Q8_0 || !has_vnni
    }

    /// `None` if the CPU or the matrix is of another kind.
    pub(super) fn new(matrix: &QTensor) -> Option<Self> {
        let (simd, (outputs, inputs)) = (V3::try_new()?, matrix.shape().dims2().ok()?);
        if !outputs.is_multiple_of(OUTPUTS) || !inputs.is_multiple_of(BLOCK) || inputs == 0 {
            return None;
        }
        let (blocks_a_row, data) = (inputs / BLOCK, matrix.data().ok()?);
        let weights = match matrix.dtype() {
            GgmlDType::Q4K => Weights::Q4(Tile::arrange(&data, outputs, blocks_a_row)),
            GgmlDType::Q8_0 => Weights::Q8(Tile::arrange(&data, outputs, blocks_a_row)),
            _ => return None,
        };
        Some(Self { simd, weights, blocks_a_row })
    }

    /// Multiplies each row of `rows`. A row's result does not depend on the others.
    pub(super) fn apply(&self, rows: &[f32]) -> Vec<f32> {
        match &self.weights {
            Weights::Q4(tiles) => self.product(tiles, rows),
            Weights::Q8(tiles) => self.product(tiles, rows),
        }
    }

    fn product<T: Tile>(&self, tiles: &[T], rows: &[f32]) -> Vec<f32> {
        let blocks: Vec<T::Block> = self.simd.vectorize(
            #[inline(always)]
            || {
                let mut blocks = Vec::with_capacity(rows.len() / BLOCK);
                for numbers in rows.as_chunks().0 {
                    blocks.push(T::quantise(numbers));
                }
                blocks
            },
        );
        let rows: Vec<_> = blocks.chunks(self.blocks_a_row).collect();
        let groups = tiles.chunks(self.blocks_a_row);
        let mut sums = vec![[0.0; OUTPUTS]; groups.len() * rows.len()];

        // A thread takes several groups at once, so that it reads memory in long runs.
        const RUN: usize = 8;
        let runs = tiles.chunks(RUN * self.blocks_a_row);
        let pending = Mutex::new(runs.zip(sums.chunks_mut(RUN * rows.len().max(1))));
        let next = || pending.lock().ok()?.next();
        candle_core::utils::barrier_pool().execute(|_| {
            while let Some((tiles, sums)) = next() {
                for (tiles, sums) in
                    tiles.chunks(self.blocks_a_row).zip(sums.chunks_mut(rows.len()))
                {
                    self.simd.vectorize(
                        #[inline(always)]
                        || multiply_all(self.simd, tiles, &rows, sums),
                    );
                }
            }
        });
        let by_row = (0..rows.len()).flat_map(|row| sums.iter().skip(row).step_by(rows.len()));
        by_row.copied().collect::<Vec<_>>().into_flattened()
    }
}

#[inline(always)]
fn multiply_all<T: Tile>(simd: V3, tiles: &[T], rows: &[&[T::Block]], sums: &mut [[f32; OUTPUTS]]) {
    let ((rows, other_rows), (sums, other_sums)) = (rows.as_chunks::<ROWS>(), sums.as_chunks_mut());
    for (rows, sums) in rows.iter().zip(sums) {
        *sums = T::multiply(simd, tiles, rows);
    }
    for (row, sum) in other_rows.iter().zip(other_sums) {
        [*sum] = T::multiply(simd, tiles, &[*row]);
    }
}

#[cfg(test)]
mod tests;
