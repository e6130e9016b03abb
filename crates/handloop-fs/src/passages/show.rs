//! Writes passages as numbered lines under their paths, within the budget.

use std::{collections::BTreeSet, path::Path};

use handloop::CallContext;

use super::{
    numbering::{LINE_BYTES, Numbering},
    rank::{MAX_PASSAGES, Passage},
    survey::{self, Contents},
};
use crate::{
    page::Page,
    root::{Root, shown},
    seen::ALL_LINES,
    text::{self, Format},
};

/// However small the budget, it is shared among this many passages if there are so many.
const LEAST_PASSAGES: usize = 5;
/// More passages are shown only if each can have this much, and none has more.
const AMPLE_BYTES: usize = 1500;
/// The best passage's file is shown whole up to this size, if the budget allows.
const SMALL_FILE_BYTES: usize = 3000;
/// A passage that scores less than this share of the best is not worth its room.
const WORTH_SHOWING: f32 = 0.45;

/// What has been written so far.
#[derive(Default)]
struct Written<'a> {
    lines: BTreeSet<(&'a Path, usize)>,
    /// The text at each passage's centre, since a built copy of a file says nothing new.
    centres: BTreeSet<String>,
    /// How many passages have had their turn.
    passages: usize,
    /// The files that were shown whole, each with its snapshot.
    whole_files: Vec<(&'a Path, u64)>,
}

/// Writes the page with this number, and says whether there is one.
pub(super) fn write(
    root: &Root,
    passages: &[Passage<'_>],
    number: usize,
    numbering: &mut Numbering<'_>,
    page: &mut Page,
    context: &CallContext,
) -> bool {
    let mut written = Written::default();
    for _ in 1..number {
        write_next(root, passages, numbering, &mut written, &mut Page::new(context));
    }
    written.whole_files.clear();
    let earlier_lines = written.lines.len();
    write_next(root, passages, numbering, &mut written, page);
    // A file that was shown whole has been read, and so may be replaced.
    for (place, snapshot) in written.whole_files {
        root.seen.note(context, place, snapshot, [ALL_LINES]);
    }
    written.lines.len() > earlier_lines
}

fn write_next<'a>(
    root: &Root,
    passages: &[Passage<'a>],
    numbering: &mut Numbering<'_>,
    written: &mut Written<'a>,
    page: &mut Page,
) {
    let passages = &passages[written.passages..];
    let best = passages.first().map_or(0.0, |passage| passage.score);
    let worthy = &passages[..passages.partition_point(|next| next.score >= best * WORTH_SHOWING)];
    let mut wanted = (page.room() / AMPLE_BYTES).clamp(LEAST_PASSAGES, MAX_PASSAGES);
    for (rank, passage) in worthy.iter().enumerate() {
        if wanted == 0 {
            return;
        }
        written.passages += 1;
        let snapshot = root.snapshot(passage.place);
        let Contents::Text(text) = survey::contents(root, passage.place) else { continue };
        let lines: Vec<_> = text.lines().collect();
        if !written.is_news(passage, &lines) {
            continue;
        }
        let heading = shown(passage.place);
        let share = (page.room() / wanted.min(worthy.len() - rank)).min(AMPLE_BYTES);
        let room = share.saturating_sub(heading.len() + 3);
        let room_for_whole =
            if rank == 0 { SMALL_FILE_BYTES.min(page.room() * 3 / 4) } else { room };
        let is_first = written.lines.iter().all(|(place, _)| *place != passage.place);
        let is_whole = is_first && fits_whole(&lines, numbering, room_for_whole);
        let chosen = if is_whole {
            (0..lines.len()).collect()
        } else {
            choose(passage, &lines, numbering, written, room)
        };

        let block: String = chosen.iter().map(|at| numbering.line(&lines, *at)).collect();
        if page.offer(&format!("{heading}\n{block}")) {
            written.lines.extend(chosen.into_iter().map(|at| (passage.place, at)));
            wanted -= 1;
            if is_first && !block.is_ascii() && is_guessed(root, passage.place) {
                page.offer(&format!("[`{heading}` is not UTF-8. Its encoding is a guess.]\n"));
            }
            if is_whole && let Some(snapshot) = snapshot {
                written.whole_files.push((passage.place, snapshot));
            }
        }
    }
}

impl Written<'_> {
    fn is_news(&mut self, passage: &Passage<'_>, lines: &[&str]) -> bool {
        let around = lines.iter().skip(passage.centre).take(3);
        let essence = around.flat_map(|line| line.split_whitespace()).collect();
        // The file may have become shorter since it was ranked.
        passage.centre < lines.len()
            && !self.lines.contains(&(passage.place, passage.centre))
            && self.centres.insert(essence)
    }
}

fn is_guessed(root: &Root, place: &Path) -> bool {
    let mut sample = Vec::new();
    let read = root.open_file(place).and_then(|(file, _)| text::sample(file, &mut sample));
    read.is_ok() && Format::of(&sample).is_some_and(Format::is_guess)
}

fn fits_whole(lines: &[&str], numbering: &mut Numbering<'_>, room: usize) -> bool {
    let mut used = 0;
    (0..lines.len()).all(|at| {
        used += numbering.line(lines, at).len();
        used <= room && lines[at].len() <= LINE_BYTES
    })
}

/// As many of a passage's lines as fit `room`, and have not been shown.
fn choose(
    passage: &Passage<'_>,
    lines: &[&str],
    numbering: &mut Numbering<'_>,
    written: &Written<'_>,
    room: usize,
) -> BTreeSet<usize> {
    let (mut chosen, mut used) = (BTreeSet::new(), 0);
    for at in &passage.lines {
        if *at >= lines.len()
            || chosen.contains(at)
            || written.lines.contains(&(passage.place, *at))
        {
            continue;
        }
        used += numbering.line(lines, *at).len();
        if used > room && !chosen.is_empty() {
            break;
        }
        chosen.insert(*at);
    }
    chosen
}
