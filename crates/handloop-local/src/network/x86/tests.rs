use candle_core::{Device, Tensor};

use super::*;

const INPUTS: usize = 512;

#[test]
fn the_product_is_that_of_the_plain_numbers_however_the_rows_are_batched() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |count| (0..count).map(|_| rng.f32() * 4.0 - 2.0).collect::<Vec<f32>>();
    let (mut weights, mut rows) = (random(144 * INPUTS), random(11 * INPUTS));
    // Blocks differ in scale, and the first have the largest sum that a block can, and the smallest.
    for (block, size) in weights.chunks_mut(BLOCK).zip([1.0, 0.5, 0.1].into_iter().cycle()) {
        block.iter_mut().for_each(|weight| *weight *= size);
    }
    weights[1..BLOCK].fill(2.0);
    rows[..BLOCK].fill(-2.0);
    rows[BLOCK..2 * BLOCK].fill(0.0);
    let weights = Tensor::from_vec(weights, (144, INPUTS), &Device::Cpu).unwrap();
    assert!(Tiles::new(&QTensor::quantize(&weights, GgmlDType::Q4_0).unwrap()).is_none());

    // The products are about 17 in size. With four-bit weights, the rows have only eight bits,
    // which gives an error with a standard deviation of 0.12.
    for (kind, tolerance) in [(GgmlDType::Q8_0, 0.005), (GgmlDType::Q4K, 0.6)] {
        let weights = QTensor::quantize(&weights, kind).unwrap();
        let Some(tiles) = Tiles::new(&weights) else { return assert!(!V3::is_available()) };
        let found = tiles.apply(&rows);
        assert_eq!(found, rows.chunks(INPUTS).flat_map(|row| tiles.apply(row)).collect::<Vec<_>>());
        assert_eq!(found, Tiles { vnni: None, ..tiles }.apply(&rows));
        assert_eq!(found.len(), 11 * 144);
        let plain: Vec<Vec<f32>> = weights.dequantize(&Device::Cpu).unwrap().to_vec2().unwrap();
        for (at, found) in found.iter().enumerate() {
            let row = &rows[at / 144 * INPUTS..];
            let expected: f32 = plain[at % 144].iter().zip(row).map(|(weight, x)| weight * x).sum();
            assert!((found - expected).abs() < tolerance, "{kind:?} {at}: {found} {expected}");
        }
    }
}
