use super::{Head, Shape, attend, exp};

#[test]
fn attention_agrees_with_its_definition_however_the_tokens_are_batched() {
    let shape = Shape {
        context: 99,
        width: 128,
        heads: 4,
        kv_heads: 2,
        epsilon: 0.0,
        rope_base: 1.0,
        attention_scale: 0.15,
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = |count| (0..count).map(|_| rng.f32() * 4.0 - 2.0).collect::<Vec<f32>>();
    let (queries, keys, values) = (random(37 * 128), random(37 * 64), random(37 * 64));

    let mut heads = vec![Head::new(&shape); 2];
    attend(&mut heads, &shape, &random(5 * 128), &random(5 * 64), &random(5 * 64));
    heads.iter_mut().for_each(|head| head.truncate(0));
    let batches = [(0, 19), (19, 20), (20, 37)].map(|(from, to)| {
        attend(
            &mut heads,
            &shape,
            &queries[from * 128..to * 128],
            &keys[from * 64..to * 64],
            &values[from * 64..to * 64],
        )
    });

    for (at, (found, query)) in batches.concat().chunks(32).zip(queries.chunks(32)).enumerate() {
        let (position, head) = (at / 4, at % 4 / 2);
        let seen = |all: &[f32]| {
            all.chunks(32)
                .skip(head)
                .step_by(2)
                .take(position + 1)
                .map(Vec::from)
                .collect::<Vec<_>>()
        };
        let weight =
            |key: &Vec<f32>| (key.iter().zip(query).map(|(k, q)| k * q).sum::<f32>() * 0.15).exp();
        let weights: Vec<_> = seen(&keys).iter().map(weight).collect();
        for (dimension, found) in found.iter().enumerate() {
            let sum: f32 = seen(&values)
                .iter()
                .zip(&weights)
                .map(|(value, weight)| value[dimension] * weight)
                .sum();
            assert!((found - sum / weights.iter().sum::<f32>()).abs() < 0.03);
        }
    }
}

#[test]
fn the_fast_exponential_has_five_digits() {
    for x in (-800..800).map(|tenths| tenths as f32 / 10.0) {
        assert!((exp(x) / x.exp() - 1.0).abs() < 2e-5, "{x}");
    }
}
