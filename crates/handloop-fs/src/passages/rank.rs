//! The second pass: scores the text around each line that has a term, and keeps the best.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use super::{
    outline::{self, Role},
    query::{Hits, Matcher, Query},
    standing,
    survey::{self, Contents, Survey},
};
use crate::root::Root;

pub(super) const MAX_PASSAGES: usize = 8;
/// How far from a line a term still counts for it.
const REACH: usize = 6;
/// What a term is worth, as a share of its weight, by where it stands.
const ONE_LINE_AWAY: f32 = 0.8;
const FURTHER_EACH_LINE: f32 = 0.06;
const IN_ENCLOSING_NAME: f32 = 0.7;
const IN_PATH: f32 = 0.5;
/// The factor for a term that is shortened, or part of a longer word.
const PARTIAL: f32 = 0.7;
/// Added for a term in the name that a line defines.
const DEFINED: f32 = 0.5;
/// Added for two terms that are neighbours in the query and share a line.
const TOGETHER: f32 = 0.15;
/// Added for the terms of an identifier that the query spells out.
const SPELT: f32 = 0.5;
/// The factor for a line that only imports a name.
const IMPORTED: f32 = 0.5;

pub(super) struct Passage<'a> {
    pub(super) place: &'a Path,
    /// The line that it is about, from 0.
    pub(super) centre: usize,
    /// The line that opens the function or type that it is in.
    pub(super) parent: Option<usize>,
    /// The lines that belong with it, such as the body of what it defines.
    pub(super) extent: Range<usize>,
    pub(super) score: f32,
}

/// The best passages, best first.
pub(super) fn best<'a>(
    root: &Root,
    files: &'a [PathBuf],
    query: &Query,
    survey: &Survey,
) -> Vec<Passage<'a>> {
    let (mut passages, mut matcher) = (Vec::new(), Matcher::new(query));
    for place in survey.likely.iter().map(|position| &files[*position]) {
        if let Contents::Text(text) = survey::contents(root, place) {
            let file = File::new(place, &text, &mut matcher);
            passages.extend(file.passages(place, query, survey));
        }
    }
    passages.sort_by(|one, other| other.score.total_cmp(&one.score));
    passages.truncate(3 * MAX_PASSAGES);
    passages
}

struct File<'a> {
    lines: Vec<&'a str>,
    roles: Vec<Role<'a>>,
    parents: Vec<Option<usize>>,
    hits: Vec<Hits>,
    /// For each line, the terms in the name that it defines.
    defined: Vec<Hits>,
    in_path: Hits,
}

impl<'a> File<'a> {
    fn new(place: &Path, text: &'a str, matcher: &mut Matcher<'_>) -> Self {
        let lines: Vec<_> = text.lines().collect();
        let is_prose = standing::is_prose(place);
        let role = |line: &&'a str| if is_prose { Role::Other } else { outline::role(line) };
        let roles: Vec<_> = lines.iter().map(role).collect();
        let defined = roles.iter().map(|role| match role {
            Role::Block(name) | Role::Value(name) => matcher.hits(name),
            Role::Import | Role::Other => Hits::default(),
        });
        Self {
            defined: defined.collect(),
            hits: lines.iter().map(|line| matcher.hits(line)).collect(),
            parents: outline::parents(&lines, &roles),
            in_path: matcher.hits(&place.to_string_lossy()),
            lines,
            roles,
        }
    }

    /// The file's best passages, which are not close to each other.
    fn passages<'p>(&self, place: &'p Path, query: &Query, survey: &Survey) -> Vec<Passage<'p>> {
        let centres = (0..self.lines.len()).filter(|at| self.hits[*at].any != 0 || *at == 0);
        let mut scored: Vec<_> = centres.map(|at| (self.score(at, query, survey), at)).collect();
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));

        let standing = standing::of(place, query);
        let mut passages: Vec<Passage<'p>> = Vec::new();
        for (score, centre) in scored {
            if passages.len() == MAX_PASSAGES || score == 0.0 {
                break;
            }
            if passages.iter().all(|better| better.centre.abs_diff(centre) > REACH) {
                let (parent, extent) = (self.parents[centre], self.extent(centre));
                passages.push(Passage { place, centre, parent, extent, score: score * standing });
            }
        }
        passages
    }

    /// Each term counts once, where it stands best.
    fn score(&self, centre: usize, query: &Query, survey: &Survey) -> f32 {
        let mut shares = vec![0.0_f32; query.terms.len()];
        let mut note = |hits: Hits, share: f32| {
            for (term, best) in
                shares.iter_mut().enumerate().filter(|(term, _)| hits.any >> term & 1 == 1)
            {
                let is_whole = hits.whole >> term & 1 == 1;
                *best = best.max(if is_whole { share } else { share * PARTIAL });
            }
        };
        note(self.hits[centre], 1.0);
        note(self.in_path, IN_PATH);
        for at in centre.saturating_sub(REACH)..self.lines.len().min(centre + REACH + 1) {
            let further = at.abs_diff(centre).saturating_sub(1) as f32;
            note(self.hits[at], ONE_LINE_AWAY - further * FURTHER_EACH_LINE);
        }
        for parent in std::iter::successors(self.parents[centre], |at| self.parents[*at]).take(4) {
            note(self.defined[parent], IN_ENCLOSING_NAME);
        }
        let mut score: f32 =
            shares.iter().zip(0..).map(|(share, term)| share * survey.weight(1 << term)).sum();

        let on_line = self.hits[centre].any;
        score += DEFINED * survey.weight(self.defined[centre].any);
        let pairs = query.neighbours.iter().filter(|pair| on_line & **pair == **pair);
        score += TOGETHER * pairs.map(|pair| survey.weight(*pair)).sum::<f32>();
        if let Role::Block(name) | Role::Value(name) = self.roles[centre]
            && query.identifiers.iter().any(|spelt| spelt.eq_ignore_ascii_case(name))
        {
            score += SPELT * survey.weight(self.defined[centre].whole);
        }
        if self.roles[centre] == Role::Import { score * IMPORTED } else { score }
    }

    /// A definition has its body after it, and a comment has what it is about.
    fn extent(&self, centre: usize) -> Range<usize> {
        let is_heading =
            matches!(self.roles[centre], Role::Block(_)) || outline::is_comment(self.lines[centre]);
        let (before, after) = if is_heading { (4, 24) } else { (8, 14) };
        centre.saturating_sub(before)..self.lines.len().min(centre + after + 1)
    }
}
