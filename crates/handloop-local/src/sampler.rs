use handloop::Settings;

pub(crate) struct Sampler {
    temperature: f32,
    top_p: f32,
    rng: fastrand::Rng,
}

impl Sampler {
    /// The prompt's length is mixed into the seed, so that a run's steps do not draw alike.
    pub(crate) fn new(settings: &Settings, prompt_tokens: usize) -> Self {
        let seeded = |seed: u64| fastrand::Rng::with_seed(seed ^ (prompt_tokens as u64) << 32);
        Self {
            temperature: settings.temperature.unwrap_or(0.0) as f32,
            top_p: settings.top_p.unwrap_or(1.0) as f32,
            rng: settings.seed.map_or_else(fastrand::Rng::new, seeded),
        }
    }

    /// Picks among the tokens whose logit is finite.
    pub(crate) fn pick(&mut self, logits: &[f32]) -> Option<u32> {
        let open = || logits.iter().copied().zip(0..).filter(|(logit, _)| logit.is_finite());
        let (highest, likeliest) = open().max_by(|a, b| a.0.total_cmp(&b.0))?;
        if self.temperature <= 0.0 {
            return Some(likeliest);
        }
        let weights =
            open().map(|(logit, token)| (((logit - highest) / self.temperature).exp(), token));
        let mut weights: Vec<_> = weights.filter(|(weight, _)| *weight > 1e-7).collect();
        weights.sort_by(|a, b| b.0.total_cmp(&a.0));

        let nucleus = self.top_p * weights.iter().map(|(weight, _)| weight).sum::<f32>();
        let mut sum = 0.0;
        for (weight, _) in &mut weights {
            sum += *weight;
            *weight = sum;
        }
        let total = weights.iter().map(|(sum, _)| *sum).find(|sum| *sum >= nucleus).unwrap_or(sum);
        let drawn = self.rng.f32() * total;
        Some(weights.iter().find(|(sum, _)| *sum > drawn).map_or(likeliest, |(_, token)| *token))
    }
}
