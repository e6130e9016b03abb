//! The first lines that match, and a count of all the others.

use std::path::PathBuf;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use handloop::CallContext;

use super::scan::{Skipped, scan};
use crate::{
    page::{Page, count},
    root::{Root, shown},
};

const MAX_LINES: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Matches {
    /// In order.
    first_lines: Vec<String>,
    /// Each file with a match, in order, and its number of matching lines.
    counts: Vec<(PathBuf, usize)>,
    /// The files, sorted, with a line that only the loose matcher took.
    pub(super) near: Vec<PathBuf>,
    pub(super) skipped: Skipped,
}

/// One thread's share. It sees its files in order, so the first lines of all are among its own first.
#[derive(Default)]
struct Share {
    lines: Vec<(usize, String)>,
    bytes: usize,
    counts: Vec<(usize, usize)>,
    near: Vec<usize>,
}

/// `loose`, if there is one, must take every line that `matcher` does.
pub(super) fn find(
    root: &Root,
    files: &[PathBuf],
    matcher: &RegexMatcher,
    loose: Option<&RegexMatcher>,
    room: usize,
    context: &CallContext,
) -> Matches {
    let (shares, skipped) =
        scan(root, files, loose.unwrap_or(matcher), context, |share: &mut Share, hit| {
            if loose.is_some() && matcher.is_match(hit.line) != Ok(true) {
                if share.near.last() != Some(&hit.file) {
                    share.near.push(hit.file);
                }
                return;
            }
            match share.counts.last_mut() {
                Some((file, count)) if *file == hit.file => *count += 1,
                _ => share.counts.push((hit.file, 1)),
            }
            if share.lines.len() < MAX_LINES && share.bytes <= room {
                let line = hit.shown(matcher);
                share.bytes += line.len();
                share.lines.push((hit.file, line));
            }
        });
    let (mut lines, mut counts, mut near) = (Vec::new(), Vec::new(), Vec::new());
    for share in shares {
        lines.extend(share.lines);
        counts.extend(share.counts);
        near.extend(share.near.into_iter().map(|file| files[file].clone()));
    }
    lines.sort_by_key(|(file, _)| *file);
    counts.sort_unstable();
    near.sort_unstable();
    Matches {
        first_lines: lines.into_iter().take(MAX_LINES).map(|(_, line)| line).collect(),
        counts: counts.into_iter().map(|(file, count)| (files[file].clone(), count)).collect(),
        near,
        skipped,
    }
}

impl Matches {
    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub(super) fn write(&self, page: &mut Page) {
        self.write_lines(page);
        page.add_unsearched(&self.skipped.phrases());
    }

    fn write_lines(&self, page: &mut Page) {
        let listed = page.offer_all(&self.first_lines);
        let total: usize = self.counts.iter().map(|(_, count)| count).sum();
        if listed == total {
            return;
        }
        let mut before = 0;
        let unfinished = self.counts.iter().skip_while(|(_, count)| {
            before += count;
            before <= listed
        });
        let next: Vec<_> =
            unfinished.take(3).map(|(file, count)| format!("{} ({count})", shown(file))).collect();
        page.add(&format!(
            "[These are the first {listed} of {total} matching lines in {}. Next: {}. For the rest, narrow `path`, `glob` or `pattern`.]",
            count(self.counts.len(), "file"),
            next.join(", ")
        ));
    }
}
