//! Notices a model that is going round in circles.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use crate::message::{ToolCall, ToolResult};

const TIME_UNITS: [&str; 6] = ["s", "ms", "µs", "sec", "secs", "seconds"];

/// Counts how often each call has given the same result with nothing new in between.
///
/// A result that its call has not given before in this turn is news, and starts all counts again.
/// So a cycle of any length is caught, such as an edit and its undoing with a test after each.
/// Polling is not, nor is running the tests after each different edit.
#[derive(Clone, Debug, Default)]
pub(super) struct Repeats {
    /// Each call together with a result that it gave, as a hash.
    seen: BTreeSet<u64>,
    /// The same, without the durations in the result.
    seen_untimed: BTreeSet<u64>,
    /// The latest of those for each call.
    latest: BTreeMap<u64, u64>,
    /// By call and result, in how many steps each has come again since the last news.
    again: BTreeMap<u64, BTreeMap<u64, u32>>,
    /// Whether any call's result has changed since the last news.
    has_change: bool,
}

/// A call that keeps giving the same result.
#[derive(Clone, Debug)]
pub(super) struct Repetition {
    pub(super) tool: Arc<str>,
    /// How often it has given that result, the first time included.
    pub(super) count: u32,
}

/// A step's calls with one name and one set of arguments, and what they returned.
struct Returned {
    tool: Arc<str>,
    exact: u64,
    untimed: u64,
}

impl Repeats {
    pub(super) fn has_seen(&self, call: &ToolCall) -> bool {
        self.latest.contains_key(&key_of(call))
    }

    /// Whether calls to more than one tool have come again with nothing new between them.
    pub(super) fn is_circling(&self) -> bool {
        self.again.len() > 1
    }

    /// Takes a step's results. Returns its repeated calls, unless it had news.
    pub(super) fn observe<'a>(
        &mut self,
        step: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
    ) -> Vec<Repetition> {
        let mut has_news = false;
        let mut repetitions = Vec::new();
        for (call, Returned { tool, exact, untimed }) in returned(step) {
            has_news |= self.seen_untimed.insert(untimed);
            self.has_change |= self.latest.insert(call, exact) != Some(exact);
            if self.seen.insert(exact) {
                continue;
            }
            let again = self.again.entry(call).or_default().entry(exact).or_default();
            *again += 1;
            repetitions.push(Repetition { tool, count: *again + 1 });
        }
        if has_news {
            self.again.clear();
            self.has_change = false;
            return Vec::new();
        }
        // A change that the model did not bring about, by two calls in turn, is what it polls for.
        if self.has_change && self.again.len() < 2 {
            return Vec::new();
        }
        repetitions
    }
}

/// By the hash of a call's name and arguments.
fn returned<'a>(
    step: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
) -> BTreeMap<u64, Returned> {
    let mut calls = BTreeMap::new();
    for (call, result) in step {
        let key = key_of(call);
        let returned = calls.entry(key).or_insert(Returned {
            tool: call.name.clone(),
            exact: key,
            untimed: key,
        });
        let media: Vec<_> =
            result.media().iter().map(|media| media.url().unwrap_or(media.base64())).collect();
        let rest = hash((result.status(), media));
        let text = hash(result.text());
        let untimed_text = without_durations(result.text()).map_or(text, hash);
        returned.exact = hash((returned.exact, rest, text));
        returned.untimed = hash((returned.untimed, rest, untimed_text));
    }
    calls
}

pub(super) fn key_of(call: &ToolCall) -> u64 {
    hash((call.name(), call.arguments()))
}

/// A test runner says how long it took, which is different each time. `None` if the text does not.
fn without_durations(text: &str) -> Option<String> {
    let (mut kept, mut kept_until, mut at) = (String::new(), 0, 0);
    while let Some(start) = first_digit(&text.as_bytes()[at..]).map(|offset| at + offset) {
        let after = text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        at = text.len() - after.len();
        let unit =
            after.strip_prefix(' ').unwrap_or(after).split(|c: char| !c.is_alphabetic()).next();
        if unit.is_some_and(|unit| TIME_UNITS.contains(&unit)) {
            kept += &text[kept_until..start];
            kept_until = at;
        }
    }
    (kept_until > 0).then(|| kept + &text[kept_until..])
}

/// Every result passes through here. A block is tested with no early exit, so that it is vectorised.
fn first_digit(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 16;
    let has_none =
        |block: &&[u8; BLOCK]| !block.iter().fold(false, |any, byte| any | byte.is_ascii_digit());
    let skipped = bytes.as_chunks().0.iter().take_while(has_none).count() * BLOCK;
    Some(skipped + bytes[skipped..].iter().position(u8::is_ascii_digit)?)
}

/// The same in every process: the hasher's keys are fixed.
fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
