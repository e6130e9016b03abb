//! From the pattern that a model wrote to a matcher.

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::{page::Page, words::words};

/// `None` if the pattern can match no line.
pub(super) fn matcher(pattern: &str, page: &mut Page) -> Option<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).size_limit(10 << 20);
    // The builder puts a group around the pattern, which would let `a)(b` through.
    let is_regex = regex_syntax::ast::parse::Parser::new().parse(pattern).is_ok();
    // Some letters are in neither form as they were written.
    let forms = [either_form(pattern), pattern.into()];
    builder
        .build_many(&forms[..if is_nfc(pattern) { 1 } else { 2 }])
        .ok()
        .filter(|_| is_regex)
        .or_else(|| {
            page.add(match pattern.contains('\n') {
                true => "A pattern cannot match across lines. Search for one of its lines.",
                false => "The pattern is not a valid regex, so it was searched as plain text.",
            });
            builder
                .fixed_strings(true)
                .build_many(&[
                    pattern.nfc().collect::<String>(),
                    pattern.nfd().collect(),
                    pattern.into(),
                ])
                .ok()
        })
}

/// For a pattern of plain words, a matcher that also takes them in other letter case and with other
/// separators. A search with it learns in the same pass where to look for the closest lines.
pub(super) fn loosely(pattern: &str) -> Option<RegexMatcher> {
    let is_word =
        |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric());
    let spelt = pattern
        .split(['_', '-', ' '])
        .all(is_word)
        .then(|| words(pattern).collect::<Vec<_>>().join("[-_. ]?"))?;
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(true).unicode(false).line_terminator(Some(b'\n')).build(&spelt).ok()
}

/// Lets each accented letter outside a class match its decomposed form too, as macOS writes it.
fn either_form(pattern: &str) -> String {
    let (mut regex, mut classes, mut is_escaped) = (String::new(), 0_usize, false);
    for c in pattern.nfc() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '[' => classes += 1,
            ']' => classes = classes.saturating_sub(1),
            _ if classes == 0 && c.nfd().ne([c]) => {
                regex += &format!("(?:{c}|{})", c.nfd());
                continue;
            }
            _ => {}
        }
        regex.push(c);
    }
    regex
}
