//! Notices a model that is going round in circles.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::Arc,
};

use crate::message::{ToolCall, ToolResult};

/// Counts how often each call has given the same result with nothing new in between.
///
/// A new call or a changed result is news, and starts all counts again. So a cycle of any length
/// is caught, while polling, or running the tests after each different edit, is not.
#[derive(Clone, Debug, Default)]
pub(super) struct Repeats {
    /// The latest result of each call, both as hashes.
    results: BTreeMap<u64, u64>,
    /// In how many steps each call has come again since the last news.
    again: BTreeMap<u64, u32>,
}

/// A call that keeps giving the same result.
#[derive(Clone, Debug)]
pub(super) struct Repetition {
    pub(super) tool: Arc<str>,
    /// How often it has given that result, the first time included.
    pub(super) count: u32,
}

/// What a step's calls with one name and one set of arguments returned.
struct Returned {
    tool: Arc<str>,
    results_hash: u64,
}

impl Repeats {
    /// Takes a step's results. Returns its most repeated call, unless it had news.
    pub(super) fn observe<'a>(
        &mut self,
        step: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
    ) -> Option<Repetition> {
        let mut calls = BTreeMap::new();
        for (call, result) in step {
            let key = hash((call.name(), call.arguments()));
            let returned =
                calls.entry(key).or_insert(Returned { tool: call.name.clone(), results_hash: 0 });
            let media: Vec<_> = result.media().iter().map(|media| media.base64()).collect();
            returned.results_hash =
                hash((returned.results_hash, result.status(), result.text(), media));
        }
        let mut has_news = false;
        for (key, returned) in &calls {
            let earlier = self.results.insert(*key, returned.results_hash);
            has_news |= earlier != Some(returned.results_hash);
        }
        if has_news {
            self.again.clear();
            return None;
        }
        let mut repetitions = Vec::new();
        for (key, returned) in calls {
            let again = self.again.entry(key).or_default();
            *again += 1;
            repetitions.push(Repetition { tool: returned.tool, count: *again + 1 });
        }
        repetitions.into_iter().max_by_key(|repetition| repetition.count)
    }
}

/// The same in every process: the hasher's keys are fixed.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
