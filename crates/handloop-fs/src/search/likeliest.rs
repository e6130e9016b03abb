//! The files of a large tree that are worth a second pass, when a search has found nothing.

use std::path::PathBuf;

use crate::root::Root;

/// About a tenth of a second's work.
const MAX_BYTES: u64 = 32 << 20;
/// Opening a file costs as much as searching this much of one.
const OPENING_BYTES: u64 = 4 << 10;

/// The least comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_far: bool,
    lacking_words: usize,
    depth: usize,
    index: usize,
}

/// As many of `files` as the limit allows, in their order. Those in `near`, which is sorted, are
/// taken first, then those with one of the words in their path, then those nearest the top.
pub(super) fn files(
    root: &Root,
    files: &[PathBuf],
    near: &[PathBuf],
    words: &[String],
) -> Vec<PathBuf> {
    let rank = |(index, file): (usize, &PathBuf)| {
        let path = file.to_string_lossy().to_lowercase();
        Rank {
            is_far: near.binary_search(file).is_err(),
            lacking_words: words.iter().filter(|word| !path.contains(word.as_str())).count(),
            depth: path.matches(std::path::MAIN_SEPARATOR).count(),
            index,
        }
    };
    let mut ranked: Vec<_> = files.iter().enumerate().map(rank).collect();
    ranked.sort_unstable();

    let (mut chosen, mut room) = (Vec::new(), MAX_BYTES);
    for Rank { is_far, index, .. } in ranked {
        if room < OPENING_BYTES {
            break;
        }
        room -= OPENING_BYTES;
        let bytes = root.dir.metadata(&files[index]).map_or(0, |metadata| metadata.len());
        // A file that is known to come close is worth any size.
        if bytes <= room || !is_far {
            room = room.saturating_sub(bytes);
            chosen.push(index);
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|index| files[index].clone()).collect()
}
