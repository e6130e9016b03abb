//! Text as people save it, and as facts are looked for in it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use unicode_normalization::UnicodeNormalization;

/// The detector takes a country's domain as its hint. This one makes it prefer what Windows calls
/// ANSI in the West, which is how a spreadsheet saves a table there.
const WESTERN: &[u8] = b"uk";

/// The text of a file in any encoding. A byte-order mark overrules the guess.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, ..) = detector.guess(Some(WESTERN), Utf8Detection::Allow).decode(bytes);
    text.into_owned()
}

/// A text without letter case, kinds of blank space, groups of thousands, or the two ways to write
/// an accent.
pub(crate) struct Folded(String);

impl Folded {
    pub(crate) fn new(text: &str) -> Self {
        let spaced = text.split_whitespace().map(ungrouped).collect::<Vec<_>>().join(" ");
        // Through upper case, so that `ß` meets `SS` and `ς` meets `σ`.
        Self(spaced.to_uppercase().chars().flat_map(char::to_lowercase).nfc().collect())
    }

    /// Whether the fact is there, and not as a part of a longer number: `7` is not in `17` or `7.5`.
    pub(crate) fn has(&self, fact: &str) -> bool {
        let (text, Self(fact)) = (&self.0, Self::new(fact));
        let mut from = 0;
        while let Some(at) = text[from..].find(&fact).map(|at| from + at) {
            let (before, after) = (text[..at].chars().rev(), text[at + fact.len()..].chars());
            if !runs_on(fact.chars().next(), before) && !runs_on(fact.chars().next_back(), after) {
                return true;
            }
            from = text.ceil_char_boundary(at + 1);
        }
        false
    }
}

/// `7,421` and `7_421` as `7421`.
fn ungrouped(word: &str) -> String {
    let is_separator = |at: usize| {
        let digits_after = word[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
        word[..at].ends_with(|c: char| c.is_ascii_digit()) && digits_after == 3
    };
    let kept = word.char_indices().filter(|(at, c)| !(matches!(c, ',' | '_') && is_separator(*at)));
    kept.map(|(_, c)| c).collect()
}

/// Whether a number that ends in `edge` goes on in the characters beyond it.
fn runs_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    let next = beyond.next().and_then(|c| if c == '.' { beyond.next() } else { Some(c) });
    [edge, next].iter().all(|c| c.is_some_and(|c| c.is_ascii_digit()))
}

/// Text that is safe on one line of a terminal.
pub(crate) fn inert(text: &str) -> String {
    text.replace(char::is_control, " ")
}
