//! Writes one line of a passage.

use crate::terms::{
    query::{Matcher, Query, stretches},
    weights::Weights,
};

pub(super) const LINE_BYTES: usize = 200;

pub(super) struct Numbering<'a> {
    matcher: Matcher<'a>,
    weights: &'a Weights,
}

impl<'a> Numbering<'a> {
    pub(super) fn new(query: &'a Query, weights: &'a Weights) -> Self {
        Self { matcher: Matcher::new(query), weights }
    }

    /// The line after its number. Of a long one, that is the first part with the most of the query.
    pub(super) fn line(&mut self, lines: &[&str], at: usize) -> String {
        let (line, number) = (lines[at], at + 1);
        if line.len() <= LINE_BYTES {
            return format!("{number}: {line}\n");
        }
        let (mut best, mut best_weight) = (0..line.floor_char_boundary(LINE_BYTES), 0.0);
        let first_half = &line[..line.floor_char_boundary(LINE_BYTES / 2)];
        let early_weight = self.weights.weight(self.matcher.hits(first_half).any);
        for stretch in stretches(line, LINE_BYTES) {
            let weight = self.weights.weight(self.matcher.hits(&line[stretch.clone()]).any);
            if weight > best_weight {
                (best, best_weight) = (stretch, weight);
            }
        }
        // What a word is said to be often follows it, so a late word gets more room.
        if best_weight > early_weight {
            best.end = line.floor_char_boundary(best.end + LINE_BYTES / 2);
        }
        let before = if best.start > 0 { "…" } else { "" };
        let after = if best.end < line.len() { "…" } else { "" };
        format!("{number}: {before}{}{after}\n", &line[best])
    }
}
