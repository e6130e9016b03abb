//! Matrix products for an x86 CPU that has AVX2 or more, where candle's are slow.

mod q4;
mod q8;
mod tile;
mod vnni;

use std::sync::Mutex;

use candle_core::quantized::{GgmlDType, QTensor};
use pulp::x86::V3;

use tile::{BLOCK, OUTPUTS, Tile};
use vnni::Vnni;

/// The rows that share one pass over a tile. With more, the sums would not fit the registers.
const ROWS: usize = 4;

pub(super) struct Tiles {
    simd: V3,
    vnni: Option<Vnni>,
    weights: Weights,
    blocks_a_row: usize,
}

enum Weights {
    Q4(Vec<q4::Q4>),
    Q8(Vec<q8::Q8>),
}

impl Tiles {
    /// candle wins only with Q8_0 on a CPU that has VNNI.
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
        Some(Self { simd, vnni: Vnni::detect(), weights, blocks_a_row })
    }

    /// Multiplies each row of `rows`. A row's result does not depend on the others.
    pub(super) fn apply(&self, rows: &[f32]) -> Vec<f32> {
        match (&self.weights, self.vnni) {
            (Weights::Q4(tiles), Some(vnni)) => {
                self.product(tiles, rows, |tiles, rows, sums| vnni.multiply_all(tiles, rows, sums))
            }
            (Weights::Q4(tiles), None) => self.product_with_avx2(tiles, rows),
            (Weights::Q8(tiles), _) => self.product_with_avx2(tiles, rows),
        }
    }

    fn product_with_avx2<T: Tile>(&self, tiles: &[T], rows: &[f32]) -> Vec<f32> {
        self.product(tiles, rows, |tiles, rows, sums| {
            self.simd.vectorize(
                #[inline(always)]
                || multiply_all(self.simd, tiles, rows, sums),
            );
        })
    }

    fn product<T: Tile>(
        &self,
        tiles: &[T],
        rows: &[f32],
        multiply_group: impl Fn(&[T], &[&[T::Block]], &mut [[f32; OUTPUTS]]) + Sync,
    ) -> Vec<f32> {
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
                    multiply_group(tiles, &rows, sums);
                }
            }
        });
        let mut by_row = Vec::with_capacity(sums.len());
        for row in 0..rows.len() {
            by_row.extend(sums.chunks(rows.len()).map(|group| group[row]));
        }
        by_row.into_flattened()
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
