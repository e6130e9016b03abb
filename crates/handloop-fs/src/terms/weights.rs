//! The rarer a term is, the more it says about the text that has it.

use super::query::{Hits, TermSet};

/// The factor for a term that is shortened, part of a longer word or a synonym.
const PARTIAL: f32 = 0.8;

/// A count for each term.
type Counts = [u64; TermSet::BITS as usize];

/// How many pieces of text have each term.
#[derive(Default)]
pub(crate) struct Census {
    pieces: u64,
    with_whole: Counts,
    with_any: Counts,
}

pub(crate) struct Weights {
    /// For each term, BM25's weight for its rarity.
    whole: Vec<f32>,
    /// The same for its partial matches, which are commoner.
    partial: Vec<f32>,
}

impl Census {
    /// Counts one piece of text.
    pub(crate) fn add(&mut self, hits: Hits) {
        self.pieces += 1;
        for term in 0..TermSet::BITS as usize {
            self.with_whole[term] += u64::from(hits.whole >> term & 1);
            self.with_any[term] += u64::from(hits.any >> term & 1);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.pieces += other.pieces;
        for term in 0..TermSet::BITS as usize {
            self.with_whole[term] += other.with_whole[term];
            self.with_any[term] += other.with_any[term];
        }
    }

    /// The weights of a query with this many terms.
    pub(crate) fn weights(&self, terms: usize) -> Weights {
        let weight = |with: &u64| {
            let (pieces, with) = (self.pieces as f32, *with as f32);
            (1.0 + (pieces - with + 0.5) / (with + 0.5)).ln()
        };
        Weights {
            whole: self.with_whole.iter().take(terms).map(weight).collect(),
            partial: self.with_any.iter().take(terms).map(weight).collect(),
        }
    }
}

impl Weights {
    /// What one term is worth, as it stands among `hits`.
    pub(crate) fn worth(&self, term: usize, hits: Hits) -> f32 {
        if hits.whole >> term & 1 == 1 {
            self.whole[term]
        } else if hits.any >> term & 1 == 1 {
            self.partial[term] * PARTIAL
        } else {
            0.0
        }
    }

    pub(crate) fn total_worth(&self, hits: Hits) -> f32 {
        (0..self.whole.len()).map(|term| self.worth(term, hits)).sum()
    }

    /// The sum of the terms' weights, where it is not known how they match.
    pub(crate) fn weight(&self, mut terms: TermSet) -> f32 {
        let mut sum = 0.0;
        while terms != 0 {
            sum += self.partial[terms.trailing_zeros() as usize];
            terms &= terms - 1;
        }
        sum
    }
}
