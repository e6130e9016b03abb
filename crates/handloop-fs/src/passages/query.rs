//! The words of a question, and which of them a line has.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use crate::words::words;

/// A set of a query's terms, as bits.
pub(super) type TermSet = u32;

/// How people ask, rather than what about.
const FILLERS: &str = "a about after an and any are as at be been before being by can could did do \
    does doing for from get gets give given happen happens has have how i if in into is it its long \
    many me much my no not of on one or please project shall should so some than that the their \
    them then there these they this to up use used uses using was we were what when where which \
    while who whose why will with without would you your";
/// Only this much of a line is read. The rest of so long a line is data.
const LINE_BYTES: usize = 400;
/// Bounds the memory of one thread's [`Matcher`].
const MAX_REMEMBERED: usize = 50_000;

pub(super) struct Query {
    pub(super) terms: Vec<Term>,
    /// The query's identifiers of several words, such as `max_size`, in lower case.
    pub(super) identifiers: Vec<String>,
    /// The terms of each pair of words that stand next to each other in the query.
    pub(super) neighbours: Vec<TermSet>,
    /// Its words with a dot in them, in lower case.
    file_names: Vec<String>,
    stemmer: Stemmer,
}

pub(super) struct Term {
    word: String,
    stem: String,
}

/// The terms that a text has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hits {
    /// In any form of the word.
    pub(super) whole: TermSet,
    /// Those, and the ones that are shortened or inside a longer word.
    pub(super) any: TermSet,
}

impl std::ops::BitOrAssign for Hits {
    fn bitor_assign(&mut self, other: Self) {
        self.whole |= other.whole;
        self.any |= other.any;
    }
}

impl Query {
    /// Words past the number that a [`TermSet`] holds are left out.
    pub(super) fn new(text: &str) -> Self {
        let stemmer = Stemmer::create(Algorithm::English);
        let is_filler = |word: &String| FILLERS.split(' ').any(|filler| filler == word);
        let text: String = text.nfc().collect();
        let mut all: Vec<_> = words(&text).map(str::to_lowercase).collect();
        if !all.iter().all(is_filler) {
            all.retain(|word| !is_filler(word) && (word.len() > 1 || text.len() == 1));
        }

        let (mut terms, mut neighbours) = (Vec::<Term>::new(), Vec::new());
        for word in all {
            let stem = stemmer.stem(&word).into_owned();
            if terms.len() < TermSet::BITS as usize && terms.iter().all(|term| term.stem != stem) {
                if let Some(previous) = terms.len().checked_sub(1) {
                    neighbours.push(0b11 << previous);
                }
                terms.push(Term { word, stem });
            }
        }
        let runs = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let identifiers = runs.filter(|run| words(run).count() > 1).map(str::to_lowercase);
        let identifiers = identifiers.take(terms.len()).collect();
        let names = text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
        let names = names.map(|name| name.trim_end_matches('.')).filter(|name| name.contains('.'));
        let file_names = names.take(terms.len()).map(str::to_lowercase).collect();
        Self { terms, identifiers, neighbours, file_names, stemmer }
    }

    pub(super) fn names_file(&self, name: &str) -> bool {
        self.file_names.iter().any(|named| named == name)
    }

    pub(super) fn has_word(&self, wanted: &[&str]) -> bool {
        self.terms.iter().any(|term| wanted.contains(&term.word.as_str()))
    }

    fn compare(&self, word: &str) -> Hits {
        let word = word.to_lowercase();
        let start = &word[..word.floor_char_boundary(2)];
        // Stemming is the slow part, and keeps a word's first letters.
        let is_worth_stemming = self.terms.iter().any(|term| term.word.starts_with(start));
        let stem = if is_worth_stemming { self.stemmer.stem(&word) } else { (&word).into() };
        let mut hits = Hits::default();
        for (bit, term) in self.terms.iter().enumerate() {
            if term.stem == stem {
                hits.whole |= 1 << bit;
            }
            if term.stem == stem || term.is_part_of(&word) || term.is_shortened_to(&stem) {
                hits.any |= 1 << bit;
            }
        }
        hits
    }
}

impl Term {
    /// As `size` is of `maxsize`. Scripts without spaces have no other way to match.
    fn is_part_of(&self, word: &str) -> bool {
        if !self.word.is_ascii() {
            return word.contains(&self.word);
        }
        self.stem.len() >= 4 && (word.starts_with(&self.stem) || word.ends_with(&self.word))
    }

    /// As `maximum` is to `max`.
    fn is_shortened_to(&self, stem: &str) -> bool {
        let is_filler = || FILLERS.split(' ').any(|filler| filler == stem);
        stem.len() >= 3 && self.word.starts_with(stem) && !is_filler()
    }
}

/// Finds a query's terms in lines. Code repeats its identifiers, so it remembers them.
pub(super) struct Matcher<'a> {
    query: &'a Query,
    known: HashMap<Box<str>, Hits>,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(query: &'a Query) -> Self {
        Self { query, known: HashMap::new() }
    }

    pub(super) fn hits(&mut self, line: &str) -> Hits {
        let line = &line[..line.floor_char_boundary(LINE_BYTES)];
        if line.is_ascii() {
            return self.hits_in_composed(line);
        }
        self.hits_in_composed(&line.nfc().collect::<String>())
    }

    fn hits_in_composed(&mut self, line: &str) -> Hits {
        let mut hits = Hits::default();
        for run in line.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
            if let Some(known) = self.known.get(run) {
                hits |= *known;
                continue;
            }
            // The run counts as a word too, so that `websocket` finds `WebSocket`.
            let mut found = self.query.compare(run);
            for word in words(run).filter(|word| word.len() < run.len()) {
                found |= self.query.compare(word);
            }
            if self.known.len() == MAX_REMEMBERED {
                self.known.clear();
            }
            self.known.insert(run.into(), found);
            hits |= found;
        }
        hits
    }
}
