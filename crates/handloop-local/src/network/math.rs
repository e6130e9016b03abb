//! The small operations between the matrix products.

/// Root-mean-square normalisation of each row.
pub(super) fn normalised(rows: &[f32], weights: &[f32], epsilon: f32) -> Vec<f32> {
    let mut output = Vec::with_capacity(rows.len());
    for row in rows.chunks(weights.len()) {
        let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
        let scale = (mean_square + epsilon).sqrt().recip();
        output.extend(row.iter().zip(weights).map(|(x, weight)| x * scale * weight));
    }
    output
}

pub(super) fn add(sum: &mut [f32], more: &[f32], factor: f32) {
    for (sum, more) in sum.iter_mut().zip(more) {
        *sum += more * factor;
    }
}

pub(super) fn scale(numbers: &mut [f32], factor: f32) {
    for number in numbers {
        *number *= factor;
    }
}

/// SwiGLU: `silu(gate) * up`.
pub(super) fn gated(mut gate: Vec<f32>, up: &[f32]) -> Vec<f32> {
    for (gate, up) in gate.iter_mut().zip(up) {
        *gate *= up / (1.0 + exp(-*gate));
    }
    gate
}

/// For each position, the sine and cosine by which each pair of a head is turned.
pub(super) fn rotations(
    first: usize,
    count: usize,
    head_width: usize,
    base: f32,
) -> Vec<Vec<(f32, f32)>> {
    let angle = |position: usize, pair: usize| {
        position as f32 * base.powf(-2.0 * pair as f32 / head_width as f32)
    };
    let turns =
        |position| (0..head_width / 2).map(|pair| angle(position, pair).sin_cos()).collect();
    (first..first + count).map(turns).collect()
}

/// Rotary position embedding, on neighbouring pairs as GGUF lays them out.
pub(super) fn rotate(rows: &mut [f32], rotations: &[Vec<(f32, f32)>]) {
    for (row, turns) in rows.chunks_mut(rows.len() / rotations.len()).zip(rotations) {
        for ([x, y], (sin, cos)) in row.as_chunks_mut().0.iter_mut().zip(turns.iter().cycle()) {
            (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
        }
    }
}

/// `e^x` to five digits, in a form that the compiler can vectorise, which `f32::exp` is not.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding this leaves a float no bits for a fraction, so it rounds to an integer.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-87.0, 87.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUND;
    let r = x - (rounded - ROUND) * std::f32::consts::LN_2;
    let series =
        1.0 + r * (1.0 + r * (1.0 / 2.0 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}
