//! The words, numbers and paths of a text, in a form in which two spellings compare equal.

/// A word, a number or a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// As it stands in the text.
    pub written: String,
    /// The same for all its spellings.
    pub key: String,
    /// What it is.
    pub kind: Kind,
}

/// The kinds of [`Term`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Letters, digits and underscores.
    Word,
    /// Digits, perhaps in groups or with a fraction.
    Number,
    /// A file's name, perhaps with folders.
    Path,
}

impl Term {
    /// The term for a path.
    pub fn path(written: &str) -> Self {
        Self { written: written.into(), key: written.to_lowercase(), kind: Kind::Path }
    }

    /// Whether it is a number.
    pub fn is_number(&self) -> bool {
        self.kind == Kind::Number
    }
}

/// The words and numbers of a text.
///
/// `1,000`, `1_000` and `1000.0` are one number, and `30s` is a number and a word.
pub fn terms(mut text: &str) -> impl Iterator<Item = Term> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c| !is_word_character(c));
        let is_number = text.chars().next()?.is_ascii_digit() && !text.starts_with("0x");
        let length = if is_number { number_length(text) } else { word_length(text) };
        let (written, rest) = text.split_at(length);
        text = rest;
        let (key, kind) = if is_number {
            (plain_number(written), Kind::Number)
        } else {
            (written.trim_matches('_').to_lowercase(), Kind::Word)
        };
        Some(Term { written: written.into(), key, kind })
    })
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_word_character(c)).unwrap_or(text.len())
}

fn number_length(text: &str) -> usize {
    let digits = |from: usize| text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    loop {
        let following = match text.as_bytes().get(end) {
            Some(b'.' | b'_') => digits(end + 1),
            Some(b',') if digits(end + 1) == 3 => 3,
            _ => 0,
        };
        if following == 0 {
            return end;
        }
        end += 1 + following;
    }
}

fn plain_number(written: &str) -> String {
    let plain = written.replace(['_', ','], "");
    // The last part of a version is no fraction.
    plain.strip_suffix(".0").filter(|whole| !whole.contains('.')).unwrap_or(&plain).into()
}

/// The text with each number spelt as its [key](Term::key).
pub fn with_plain_numbers(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some(start) = text.find(|c: char| c.is_ascii_digit()) {
        let end = start + number_length(&text[start..]);
        plain += &text[..start];
        plain += &plain_number(&text[start..end]);
        text = &text[end..];
    }
    plain + text
}

/// The runs of a text that could be a path or a dotted name, each with the text after it.
pub fn names(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_part = |c: char| is_word_character(c) || matches!(c, '.' | '/' | '-' | '@');
    std::iter::from_fn(move || {
        text = &text[text.find(is_part)?..];
        // A number goes on past its commas.
        let is_number = text.starts_with(|c: char| c.is_ascii_digit());
        let from = if is_number { number_length(text) } else { 0 };
        let length = text[from..].find(|c| !is_part(c)).map_or(text.len(), |end| from + end);
        let (name, rest) = text.split_at(length);
        text = rest;
        Some((name.trim_end_matches(['.', '-']).trim_start_matches("./"), rest))
    })
}

/// Whether a name ends as a file's does.
pub fn has_extension(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let is_short_word = (1..=5).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_short_word && !stem.is_empty() && !matches!(name, "e.g" | "i.e")
}
