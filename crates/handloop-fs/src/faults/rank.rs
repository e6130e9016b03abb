//! Which code is likeliest to be at fault.
//!
//! Three things point to it. The traceback passes through it or near it. The failing tests lead to it,
//! and the other tests do not. And it has the words that set the failing tests apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rust_stemmers::{Algorithm, Stemmer};

use super::{
    failure::Failure,
    graph::{Edge, Graph, STEP},
};
use crate::{
    definitions::{Kind, identifiers},
    outline,
    words::words,
};

/// So many of the project's tests show well enough what all of them lead to.
const SAMPLED_TESTS: usize = 200;
/// A definition of more lines than the first is judged in parts of about the second.
const WHOLE_LINES: usize = 24;
const PART_LINES: usize = 12;
/// What a line counts for that only leads up to a test's failing line.
const EARLIER_LINE: f32 = 0.85;
/// What a word counts for in a definition's name, and in its type's.
const IN_NAME: f32 = 2.0;
const IN_TYPE_NAME: f32 = 1.5;
/// Either sign can be missing from the code that is at fault, so neither counts for less than this.
const LEAST_LEAD: f32 = 0.1;
const LEAST_WORDS: f32 = 0.2;
/// A fault is likelier in a function than in a declaration.
const DECLARATION: f32 = 0.4;
/// Where the traceback ends comes before all else.
const INNERMOST: f32 = 10.0;

/// The position of a file, and of a line in it.
type Line = (usize, usize);

/// A definition, or a part of a long one.
pub(super) struct Suspect {
    pub(super) node: usize,
    pub(super) lines: Vec<usize>,
    pub(super) score: f32,
}

/// What some tests lead to and say, as the mean over them.
#[derive(Default)]
struct Profile {
    reach: HashMap<usize, f32>,
    words: HashMap<String, f32>,
}

/// Lines of one test, each with how much it counts.
struct Test {
    file: usize,
    lines: BTreeMap<usize, f32>,
}

/// The suspects, likeliest first.
pub(super) fn suspects(graph: &Graph<'_>, failure: &Failure, output: &str) -> Vec<Suspect> {
    let (failing, frames) = starts(graph, failure, output);
    let cases: Vec<_> = (0..graph.nodes.len()).filter(|node| is_case(graph, *node)).collect();
    let sample = cases.iter().step_by(cases.len().div_ceil(SAMPLED_TESTS).max(1));
    let all: Vec<_> = sample.map(|case| Test::whole(graph, *case)).collect();
    let failing_share = failing.len() as f32 / cases.len().max(failing.len()).max(1) as f32;
    let (failing, all) = (Profile::of(graph, &failing), Profile::of(graph, &all));

    let innermost = innermost(graph, &frames);
    let owners = innermost.iter().filter_map(|(file, line)| graph.files[*file].owners[*line]);
    let called = innermost.iter().flat_map(|(file, line)| graph.named_in(*file, *line));
    let called = called.map(|(node, share)| (node, share * STEP));
    let near_frames = graph.reach(owners.map(|node| (node, 1.0)).chain(called));

    let mut suspects = parts(graph);
    let contrast = Contrast { failing, all, failing_share };
    let leads = scaled(suspects.iter().map(|suspect| contrast.lead_to(suspect.node)).collect());
    let words = scaled(contrast.words_in(graph, &suspects));
    for ((suspect, lead), words) in suspects.iter_mut().zip(leads).zip(words) {
        let node = &graph.nodes[suspect.node];
        let holds = |wanted: &BTreeSet<Line>| {
            suspect.lines.iter().any(|line| wanted.contains(&(node.file, *line)))
        };
        let nearness = near_frames.get(&suspect.node).map_or(0.0, |share| share * share);
        let lead = lead + nearness + f32::from(holds(&frames));
        if lead + words == 0.0 {
            continue;
        }
        let mut score = (LEAST_LEAD + lead) * (LEAST_WORDS + words);
        if node.definition.kind != Kind::Function {
            score *= DECLARATION;
        }
        if holds(&innermost) {
            score += INNERMOST;
        }
        suspect.score = score;
    }
    suspects.retain(|suspect| suspect.score > 0.0);
    suspects.sort_by(|one, other| other.score.total_cmp(&one.score));
    suspects
}

/// All the code that is no test.
fn parts(graph: &Graph<'_>) -> Vec<Suspect> {
    let mut parts = Vec::new();
    for node in (0..graph.nodes.len()).filter(|node| !graph.nodes[*node].definition.is_test) {
        let lines = graph.own_lines(node);
        let count = if lines.len() <= WHOLE_LINES { 1 } else { lines.len().div_ceil(PART_LINES) };
        for part in lines.chunks(lines.len().div_ceil(count).max(1)) {
            parts.push(Suspect { node, lines: part.into(), score: 0.0 });
        }
    }
    parts
}

/// The values as shares of the largest.
fn scaled(values: Vec<f32>) -> Vec<f32> {
    let largest = values.iter().copied().fold(f32::EPSILON, f32::max);
    values.into_iter().map(|value| value / largest).collect()
}

/// What sets the failing tests apart from all the tests.
struct Contrast {
    failing: Profile,
    all: Profile,
    failing_share: f32,
}

impl Contrast {
    fn lead_to(&self, node: usize) -> f32 {
        let of = |tests: &Profile| tests.reach.get(&node).copied().unwrap_or(0.0);
        of(&self.failing) / (of(&self.all) + self.failing_share).max(f32::EPSILON).sqrt()
    }

    /// How much each suspect has of the telling words. A word that many of them have says less.
    fn words_in(&self, graph: &Graph<'_>, suspects: &[Suspect]) -> Vec<f32> {
        let vocabularies: Vec<_> = suspects.iter().map(|suspect| suspect.words(graph)).collect();
        let mut spread = HashMap::<&str, f32>::new();
        for word in vocabularies.iter().flat_map(BTreeMap::keys) {
            *spread.entry(word).or_default() += 1.0;
        }
        let worth = |(word, weight): (&String, &f32)| {
            let of = |tests: &Profile| tests.words.get(word).copied().unwrap_or(0.0);
            // A keyword of the language says nothing.
            if spread[word.as_str()] * 2.0 > suspects.len() as f32 {
                return 0.0;
            }
            let usual = (of(&self.all) + self.failing_share).max(f32::EPSILON);
            weight * of(&self.failing).powi(2) / usual / spread[word.as_str()].sqrt()
        };
        vocabularies.iter().map(|vocabulary| vocabulary.iter().map(worth).sum()).collect()
    }
}

/// The failing tests, and the lines of other code that the output names.
fn starts(graph: &Graph<'_>, failure: &Failure, output: &str) -> (Vec<Test>, BTreeSet<Line>) {
    let (mut tests, mut frames) = (BTreeMap::new(), BTreeSet::new());
    for site in &failure.sites {
        let Some(file) = graph.files.iter().position(|file| file.place == site.place) else {
            continue;
        };
        let Some(owner) = graph.files[file].owners.get(site.line) else { continue };
        if !site.is_test {
            frames.insert((file, site.line));
            continue;
        }
        // Without a function around it, as in a script, all that is above it leads up to it.
        let start = owner.map_or(0, |owner| graph.nodes[owner].definition.lines.start);
        let test = tests.entry((file, start)).or_insert(Test { file, lines: BTreeMap::new() });
        for line in start..=site.line {
            test.lines.entry(line).or_insert(EARLIER_LINE);
        }
        test.lines.insert(start, 1.0);
        test.lines.extend(statement(&graph.files[file].lines, site.line).map(|line| (line, 1.0)));
    }
    // A panic in other code names its test, and not that test's line.
    let lines: Vec<_> = output.lines().collect();
    let beside_sites = failure.sites.iter().filter_map(|site| lines.get(site.named_at));
    let names: BTreeSet<_> = beside_sites.flat_map(|line| identifiers(line)).collect();
    for (at, node) in graph.nodes.iter().enumerate() {
        if is_case(graph, at)
            && node.definition.name.contains("test")
            && names.contains(node.definition.name)
        {
            let key = (node.file, node.definition.lines.start);
            tests.entry(key).or_insert_with(|| Test::whole(graph, at));
        }
    }
    (tests.into_values().collect(), frames)
}

/// The frames that call no other. Runners differ in which end of a traceback they print first.
fn innermost(graph: &Graph<'_>, frames: &BTreeSet<Line>) -> BTreeSet<Line> {
    let owner = |(file, line): Line| graph.files[file].owners[line];
    let calls_another = |frame: Line| {
        let called = graph.named_in(frame.0, frame.1);
        let mut others = frames.iter().filter(|other| **other != frame);
        others.any(|other| called.iter().any(|(node, _)| owner(*other) == Some(*node)))
    };
    frames.iter().copied().filter(|frame| !calls_another(*frame)).collect()
}

/// The lines of the statement that begins on a line.
fn statement(lines: &[&str], start: usize) -> std::ops::Range<usize> {
    start..outline::extent(lines, start).end.min(start + 20)
}

fn is_case(graph: &Graph<'_>, node: usize) -> bool {
    let definition = &graph.nodes[node].definition;
    definition.is_test && matches!(definition.kind, Kind::Function | Kind::Case)
}

impl Test {
    fn whole(graph: &Graph<'_>, node: usize) -> Self {
        let lines = graph.own_lines(node).into_iter().map(|line| (line, 1.0));
        Self { file: graph.nodes[node].file, lines: lines.collect() }
    }
}

impl Profile {
    fn of(graph: &Graph<'_>, tests: &[Test]) -> Self {
        let (mut profile, each) = (Self::default(), 1.0 / tests.len() as f32);
        for test in tests {
            let (mut starts, mut said) = (Vec::<Edge>::new(), HashMap::<String, f32>::new());
            for (line, weight) in &test.lines {
                let named = graph.named_in(test.file, *line);
                starts.extend(named.into_iter().map(|(node, share)| (node, share * weight)));
                for word in stems(graph.files[test.file].lines[*line]) {
                    let best = said.entry(word).or_default();
                    *best = best.max(*weight);
                }
            }
            for (node, share) in graph.reach(starts) {
                *profile.reach.entry(node).or_default() += share * each;
            }
            for (word, weight) in said {
                *profile.words.entry(word).or_default() += weight * each;
            }
        }
        profile
    }
}

impl Suspect {
    /// Its words, of which those in its name and its type's count for more.
    fn words(&self, graph: &Graph<'_>) -> BTreeMap<String, f32> {
        let node = &graph.nodes[self.node];
        let lines = self.lines.iter().map(|line| graph.files[node.file].lines[*line]);
        let mut words: BTreeMap<_, _> = lines.flat_map(stems).map(|word| (word, 1.0)).collect();
        let owner = node.definition.parent.map_or("", |parent| graph.nodes[parent].definition.name);
        words.extend(stems(owner).map(|word| (word, IN_TYPE_NAME)));
        words.extend(stems(node.definition.name).map(|word| (word, IN_NAME)));
        words
    }
}

/// The names in a text, and the stems of their words.
fn stems(text: &str) -> impl Iterator<Item = String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let names = identifiers(text).take(100).filter(|name| name.len() <= 60);
    let parts = names.flat_map(|name| words(name).chain([name]));
    parts.filter(|word| word.len() > 1).map(move |word| stemmer.stem(&word.to_lowercase()).into())
}
