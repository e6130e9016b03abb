//! Shows the model what a change has made of a file.

use std::{path::Path, time::Duration};

use similar::TextDiff;

use super::syntax;
use crate::page::Page;

/// The most changed lines that are shown. The model wrote them, so a few show where they landed.
const SHOWN_LINES: usize = 20;
const LINE_BYTES: usize = 200;

/// Adds a warning if the file parsed before, or is new, and does not parse now.
pub(super) fn broken_syntax(
    place: &Path,
    before: Option<&str>,
    after: &str,
    may_quote: bool,
    page: &mut Page,
) {
    let Some(number) = syntax::first_error(place, after) else { return };
    if before.is_some_and(|before| syntax::first_error(place, before).is_some()) {
        return;
    }
    let mut warning =
        format!("But the file does not parse now. Correct the syntax at or before line {number}");
    match after.lines().nth(number.saturating_sub(1)) {
        Some(line) if may_quote => warning += &format!(": {}", clipped(line.trim())),
        _ => warning.push('.'),
    }
    page.add(&warning);
}

/// Adds the lines that have changed, with one on each side if the model may see others.
pub(super) fn changed_lines(before: &str, after: &str, may_quote: bool, page: &mut Page) {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    let lines: Vec<_> = diff.iter_new_slices().collect();
    let groups = diff.grouped_ops(usize::from(may_quote));
    let mut changed = groups.iter().flatten().flat_map(|operation| operation.new_range());
    if lines.is_empty() || !page.offer("It now reads:") {
        return;
    }
    for at in changed.by_ref().take(SHOWN_LINES) {
        if !page.offer(&format!("{}: {}", at + 1, clipped(lines[at].trim_end()))) {
            break;
        }
    }
    if changed.next().is_some() {
        page.add("[More lines have changed than are shown.]");
    }
}

fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(LINE_BYTES)]
}
