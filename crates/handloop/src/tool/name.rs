//! Tool names: which are legal, and which are the same name spelt another way.

const MAX_LEN: usize = 64;

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn starts_well(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// Whether every provider accepts the name.
pub(crate) fn is_legal(name: &str) -> bool {
    name.len() <= MAX_LEN && starts_well(name) && name.chars().all(is_name_char)
}

/// The nearest legal name.
pub(crate) fn legalised(name: &str) -> String {
    let lead = (!starts_well(name)).then_some('_');
    let rest = name.chars().map(|c| if is_name_char(c) { c } else { '_' });
    lead.into_iter().chain(rest).take(MAX_LEN).collect()
}

/// The name without letter case or separators.
pub(crate) fn folded(name: &str) -> String {
    let kept = name.chars().filter(|c| !matches!(c, '_' | '-' | '.') && !c.is_whitespace());
    kept.flat_map(char::to_lowercase).collect()
}

/// The name that `written` most resembles, if any shares half of its pairs of letters.
pub(crate) fn closest<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = folded(&legalised(written));
    let likeness = |name: &str| {
        let name = folded(name);
        let pairs = || name.as_bytes().windows(2);
        let shared = written.as_bytes().windows(2).filter(|pair| pairs().any(|it| it == *pair));
        200 * shared.count() / (written.len() + name.len()).saturating_sub(2).max(1)
    };
    let scored = names.map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 50);
    scored.max_by_key(|(score, _)| *score).map(|(_, name)| name)
}
