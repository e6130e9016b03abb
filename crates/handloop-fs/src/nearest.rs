//! The real paths that a missing one was most likely meant to be.

use std::path::Path;

use handloop::{CallContext, ToolError};

use crate::{
    given::Extra,
    root::{Miss, Root, shown},
    walk,
    words::words,
};

const SHOWN: usize = 8;
const MAX_ENTRIES: usize = 100_000;

/// Says why `written` cannot be used, and which real paths are nearest to it.
pub(crate) fn refusal(root: &Root, written: &str, miss: &Miss, context: &CallContext) -> ToolError {
    let why = miss.explain(written);
    let is_missing = matches!(miss, Miss::Absent | Miss::Outside);
    if !is_missing || !root.given.allows(Extra::Paths, context) {
        return ToolError::new(why);
    }
    ToolError::new(format!("{why} {}", paths(root, written, context)))
}

/// A sentence that names some real paths, the likeliest first.
pub(crate) fn paths(root: &Root, written: &str, context: &CallContext) -> String {
    let tree = walk::tree(root, Path::new(""), MAX_ENTRIES, context);
    let places = tree.entries.iter().flat_map(|entry| entry.place.ancestors());
    let mut places: Vec<_> = places.filter(|place| place.file_name().is_some()).collect();
    places.sort_unstable();
    places.dedup();

    let tail = &written[written.ceil_char_boundary(written.len().saturating_sub(200))..];
    let tail = tail.trim_end_matches('/').replace('\\', "/");
    let mut scored: Vec<_> =
        places.into_iter().map(|place| (likeness(&tail, &shown(place)), place)).collect();
    // Where nothing is alike, the project's top level is the best guide.
    scored.sort_by_key(|(score, place)| (std::cmp::Reverse(*score), place.iter().count()));
    let best = scored.first().map_or(0, |(score, _)| *score);
    let near = scored.iter().take(SHOWN).take_while(|(score, _)| score * 2 >= best);
    let near: Vec<_> =
        near.map(|(_, place)| shown(place) + if root.is_dir(place) { "/" } else { "" }).collect();
    if near.is_empty() {
        return "The project has no files.".into();
    }
    let lead_in = if best == 0 { "Paths that exist" } else { "The nearest real paths" };
    format!("{lead_in}: {}", near.join(", "))
}

fn likeness(written: &str, real: &str) -> u32 {
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    let (wanted, found) = (name(written), name(real));
    let spelling = strsim::normalized_damerau_levenshtein(&stem(&wanted), &stem(&found));
    let shares = |word: &&str| words(real).any(|other| other.eq_ignore_ascii_case(word));
    // An extension in common makes no two files alike.
    let shared = words(&stem(written)).filter(shares).count().min(4) as u32;
    let spelling = if spelling >= 0.6 { (spelling * 60.0) as u32 } else { 0 };
    spelling + 20 * u32::from(wanted == found) + 8 * shared
}
