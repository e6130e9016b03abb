//! The code that may be replaced, and new text for some of it.

use std::{collections::HashSet, ops::Range, path::Path};

use handloop::{Value, json};

use crate::{
    definitions::{self, Definition},
    kinds, outline,
};

/// Of two places, the likelier must be ahead by this much.
const CLEAR_LEAD: f64 = 0.05;

/// A file of which the model has seen something.
pub(super) struct File<'a> {
    pub(super) place: &'a Path,
    pub(super) lines: Vec<&'a str>,
    pub(super) definitions: Vec<Definition<'a>>,
    /// For each line, whether it may be replaced: it is no test, and was shown if it is code.
    pub(super) is_open: Vec<bool>,
}

/// New text for some lines of a file.
pub(super) struct Replacement {
    pub(super) file: usize,
    pub(super) old: Range<usize>,
    pub(super) new: Vec<String>,
}

impl<'a> File<'a> {
    pub(super) fn new(place: &'a Path, source: &'a str, seen: &HashSet<String>) -> Self {
        let lines: Vec<_> = source.lines().collect();
        let is_doc = outline::in_docstrings(&lines);
        let is_known = |(at, line): (usize, &&str)| {
            is_doc[at] || !line.contains(char::is_alphanumeric) || seen.contains(line.trim())
        };
        let mut is_open: Vec<_> = lines.iter().enumerate().map(is_known).collect();
        if kinds::is_test(place) {
            is_open.fill(false);
        } else if let Some(tests) = kinds::inline_tests(&lines) {
            is_open[tests].fill(false);
        }
        Self { place, definitions: definitions::of(place, &lines), lines, is_open }
    }

    pub(super) fn may_replace(&self, lines: Range<usize>) -> bool {
        self.is_open[lines].iter().all(|is_open| *is_open)
    }
}

pub(super) fn is_ellipsis(line: &str) -> bool {
    line.trim_start_matches([' ', '\t', '#', '/']).starts_with("...")
}

pub(super) fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !outline::is_comment(line)
}

pub(super) fn clearly_best<T>(mut scored: Vec<(f64, T)>) -> Option<T> {
    scored.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (likeness, best) = scored.pop()?;
    scored.last().is_none_or(|(next, _)| likeness - next >= CLEAR_LEAD).then_some(best)
}

impl Replacement {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file && self.old.start < other.old.end && other.old.start < self.old.end
    }

    /// Whether it does more than drop blank lines or reword comments.
    pub(super) fn changes_code(&self, files: &[File<'_>]) -> bool {
        let old = files[self.file].lines[self.old.clone()].iter().copied();
        let new = self.new.iter().map(String::as_str);
        let code = |line: &&str| is_code(line);
        !old.filter(code).map(str::trim_end).eq(new.filter(code).map(str::trim_end))
    }

    /// Its old text takes in the lines above it, until that is in the file only once.
    pub(super) fn to_edit(&self, files: &[File<'_>]) -> Value {
        let lines = &files[self.file].lines;
        let (source, mut start) = (lines.join("\n"), self.old.start);
        while start > 0 && source.matches(&lines[start..self.old.end].join("\n")).nth(1).is_some() {
            start -= 1;
        }
        let above: String =
            lines[start..self.old.start].iter().map(|line| format!("{line}\n")).collect();
        let old_text = lines[start..self.old.end].join("\n");
        json!({"old_text": old_text, "new_text": above + &self.new.join("\n")})
    }
}
