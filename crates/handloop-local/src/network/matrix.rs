//! A quantised matrix, in the form that this CPU multiplies fastest.

use std::sync::Arc;

use candle_core::{
    Device, Module, Tensor,
    quantized::{QMatMul, QTensor},
};

#[cfg(target_arch = "x86_64")]
use super::x86::Tiles;
use crate::error::Result;

pub(super) enum Matrix {
    Candle {
        weights: QMatMul,
        inputs: usize,
    },
    #[cfg(target_arch = "x86_64")]
    Tiles(Tiles),
}

impl Matrix {
    pub(super) fn new(weights: Arc<QTensor>, inputs: usize) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        if Tiles::is_faster_than_candle(weights.dtype())
            && let Some(tiles) = Tiles::new(&weights)
        {
            return Ok(Self::Tiles(tiles));
        }
        let matrix = Self::Candle { weights: QMatMul::from_arc(weights)?, inputs };
        // candle repacks weights for the CPU on their first use, which is better done on all threads now.
        matrix.apply(&vec![0.0; inputs])?;
        Ok(matrix)
    }

    /// Multiplies each row of `rows`.
    pub(super) fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        match self {
            Self::Candle { weights, inputs } => {
                let rows = Tensor::from_slice(rows, (rows.len() / inputs, *inputs), &Device::Cpu)?;
                Ok(weights.forward(&rows)?.flatten_all()?.to_vec1()?)
            }
            #[cfg(target_arch = "x86_64")]
            Self::Tiles(tiles) => Ok(tiles.apply(rows)),
        }
    }
}
