//! The files of a large tree that are worth a second pass, when a search has found nothing.

use std::path::PathBuf;

use crate::root::Root;

/// About a tenth of a second's work.
const MAX_BYTES: u64 = 32 << 20;
/// Opening a file costs as much as searching this much of one.
const OPENING_BYTES: u64 = 4 << 10;

/// As many of `files` as the limit allows, in their order. Those in `near`, which is sorted, are
/// taken first, then those with one of the words in their path, then those nearest the top.
pub(super) fn files(
    root: &Root,
    files: &[PathBuf],
    near: &[PathBuf],
    words: &[String],
) -> Vec<PathBuf> {
    let rank = |(at, file): (usize, &PathBuf)| {
        let path = file.to_string_lossy().to_lowercase();
        let lacking = words.iter().filter(|word| !path.contains(word.as_str())).count();
        (
            near.binary_search(file).is_err(),
            lacking,
            path.matches(std::path::MAIN_SEPARATOR).count(),
            at,
        )
    };
    let mut ranked: Vec<_> = files.iter().enumerate().map(rank).collect();
    ranked.sort_unstable();

    let (mut chosen, mut room) = (Vec::new(), MAX_BYTES);
    for (is_far, .., at) in ranked {
        let Some(left) = room.checked_sub(OPENING_BYTES) else { break };
        let bytes = root.dir.metadata(&files[at]).map_or(0, |it| it.len());
        // A file that is known to come close is worth any size.
        let fits = bytes <= left || !is_far;
        room = left.saturating_sub(if fits { bytes } else { 0 });
        chosen.extend(fits.then_some(at));
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|at| files[at].clone()).collect()
}
