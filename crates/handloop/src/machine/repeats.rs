//! Notices a model that is going round in circles.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::Arc,
};

use crate::{ToolCall, ToolResult};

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

impl Repeats {
    /// Takes a step's results. Returns its most repeated tool and the count, unless it had news.
    pub(super) fn observe<'a>(
        &mut self,
        step: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
    ) -> Option<(Arc<str>, u32)> {
        let mut calls = BTreeMap::new();
        for (call, result) in step {
            let media: Vec<_> = result.media().iter().map(|media| media.base64()).collect();
            let (_, seen) = calls.entry(hash((call.name(), call.arguments()))).or_insert((call, 0));
            *seen = hash((*seen, result.status(), result.text(), media));
        }
        let mut news = false;
        for (key, (_, result)) in &calls {
            news |= self.results.insert(*key, *result) != Some(*result);
        }
        if news {
            self.again.clear();
            return None;
        }
        let counts = calls.into_iter().map(|(key, (call, _))| {
            let again = self.again.entry(key).or_default();
            *again += 1;
            (call.name.clone(), *again + 1)
        });
        counts.max_by_key(|(_, count)| *count)
    }
}

/// The same in every process: the hasher's keys are fixed.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
