//! Runs a matcher over many files, on several threads.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, sinks};
use handloop::CallContext;

use crate::{
    page::count,
    root::{Root, shown},
    spread,
    text::{self, Format},
};

/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 64 << 20;
const SHOWN_BYTES: usize = 300;

/// The files that could not be searched.
#[derive(Debug, Default)]
pub(super) struct Skipped {
    binary: usize,
    unreadable: usize,
}

impl Skipped {
    pub(super) fn phrases(&self) -> Vec<String> {
        let kinds = [(self.binary, "binary file"), (self.unreadable, "unreadable or special file")];
        kinds
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count(number, noun))
            .collect()
    }
}

/// A line that matched.
pub(super) struct Hit<'a> {
    /// Its file's position among those searched.
    pub(super) file: usize,
    pub(super) number: u64,
    pub(super) line: &'a [u8],
    place: &'a Path,
    format: Format,
}

impl Hit<'_> {
    /// As `path:number: text`, with only the text around the match if the line is long.
    pub(super) fn shown(&self, matcher: &RegexMatcher) -> String {
        let line = self.line.strip_suffix(b"\n").unwrap_or(self.line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let label = format!("{}:{}:", shown(self.place), self.number);
        let doubt = if self.format.is_guess() && !line.is_ascii() {
            " [the encoding is a guess]"
        } else {
            ""
        };
        if line.len() <= SHOWN_BYTES {
            return format!("{label} {}{doubt}", text::lenient(line));
        }
        let at = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let from = text::boundary(line, at.saturating_sub(SHOWN_BYTES / 3));
        let to = text::boundary(line, from + SHOWN_BYTES);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        let (before, text, after) =
            (dots(from > 0), text::lenient(&line[from..to]), dots(to < line.len()));
        format!(
            "{label} {before}{text}{after} [truncated: the line has {} bytes]{doubt}",
            line.len()
        )
    }
}

/// Folds the hits into one state for each thread. Files are begun in order.
pub(super) fn scan<S: Default + Send>(
    root: &Root,
    files: &[PathBuf],
    matcher: &RegexMatcher,
    context: &CallContext,
    on_hit: impl Fn(&mut S, Hit<'_>) + Sync,
) -> (Vec<S>, Skipped) {
    let (binary, unreadable) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let states = spread::over(files, context, |next| {
        let (mut state, mut sample, matcher) = (S::default(), Vec::new(), &matcher.clone());
        let mut searcher = searcher();
        while let Some((file, place)) = next() {
            let searched = root.open_file(place).and_then(|(mut opened, _)| {
                text::sample(&mut opened, &mut sample)?;
                let Some(format) = Format::of(&sample) else {
                    binary.fetch_add(1, Relaxed);
                    return Ok(());
                };
                let sink = sinks::Bytes(|number, line| {
                    on_hit(&mut state, Hit { file, number, line, place, format });
                    Ok(true)
                });
                if format.is_plain() && sample.len() < text::SAMPLE_BYTES {
                    return searcher.search_slice(matcher, &sample[format.bom_bytes..], sink);
                }
                let rest = UntilCancelled(opened, context);
                searcher.search_reader(matcher, format.decode(&sample, rest), sink)
            });
            if searched.is_err() {
                unreadable.fetch_add(1, Relaxed);
            }
        }
        state
    });
    (states, Skipped { binary: binary.into_inner(), unreadable: unreadable.into_inner() })
}

fn searcher() -> Searcher {
    SearcherBuilder::new().bom_sniffing(false).heap_limit(Some(MAX_LINE_BYTES)).build()
}

struct UntilCancelled<'a, R>(R, &'a CallContext);

impl<R: Read> Read for UntilCancelled<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Ok(0) } else { self.0.read(buffer) }
    }
}
