//! Measures Markdown's code and quotations, in which markers are only text.

/// Where in a reply a piece of text stands.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) is_line_start: bool,
    pub(super) follows_prose: bool,
}

/// The length of the code or quotation that `text` starts with. An opening that is never closed
/// is given by itself if it is inline, and takes all the rest if it is a fence.
pub(super) fn quoted_length(text: &str, place: Place) -> Option<usize> {
    if text.starts_with("\n>") || (text.starts_with('>') && !place.follows_prose) {
        return Some(text[1..].find('\n').map_or(text.len(), |end| 1 + end));
    }
    if place.follows_prose
        && let Some(block) = text.strip_prefix("\n\n")
        && is_indented(block)
    {
        let lines = block.split_inclusive('\n').take_while(|line| is_indented(line));
        return Some(2 + lines.map(str::len).sum::<usize>());
    }
    if text.starts_with("```") {
        return Some(fence_length(text, '`'));
    }
    if text.starts_with("~~~") && place.is_line_start {
        return Some(fence_length(text, '~'));
    }
    if text.starts_with('~') {
        return Some(run_length(text, '~'));
    }
    text.starts_with('`').then(|| span_length(text))
}

fn is_indented(line: &str) -> bool {
    line.starts_with("    ") || line.starts_with('\t')
}

/// How many of `mark` the text starts with.
fn run_length(text: &str, mark: char) -> usize {
    text.len() - text.trim_start_matches(mark).len()
}

fn starts_with_line_end(text: &str) -> bool {
    text.trim_start_matches([' ', '\r']).starts_with('\n')
}

/// Inline code ends at a run of as many backticks as opened it, in the same paragraph.
fn span_length(text: &str) -> usize {
    let width = run_length(text, '`');
    let mut at = width;
    while let Some(offset) = text[at..].find(['`', '\n']) {
        let rest = &text[at + offset..];
        if let Some(next_line) = rest.strip_prefix('\n') {
            if starts_with_line_end(next_line) {
                break;
            }
            at += offset + 1;
            continue;
        }
        let run = run_length(rest, '`');
        at += offset + run;
        if run == width {
            return at;
        }
    }
    width
}

fn fence_length(text: &str, mark: char) -> usize {
    let width = run_length(text, mark);
    let mut at = width;
    let mut is_first_line = true;
    while let Some(offset) = text[at..].find([mark, '\n']) {
        let (before, rest) = text.split_at(at + offset);
        if rest.starts_with('\n') {
            at += offset + 1;
            is_first_line = false;
            continue;
        }
        let run = run_length(rest, mark);
        at += offset + run;
        let after = &text[at..];
        let is_at_edge =
            before.trim_end_matches([' ', '\t']).ends_with('\n') || starts_with_line_end(after);
        // A run with a language after it opens a fence inside this one.
        let opens_another = after.starts_with(char::is_alphanumeric);
        if run >= width && (is_first_line || (is_at_edge && !opens_another)) {
            return at;
        }
    }
    text.len()
}
