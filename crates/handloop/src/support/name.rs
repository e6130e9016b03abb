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
    let lead = if starts_well(name) { "" } else { "_" };
    let rest = name.chars().map(|c| if is_name_char(c) { c } else { '_' });
    lead.chars().chain(rest).take(MAX_LEN).collect()
}

/// The name without letter case or separators.
pub(crate) fn folded(name: &str) -> String {
    let kept = name.chars().filter(|c| !matches!(c, '_' | '-' | '.') && !c.is_whitespace());
    kept.flat_map(char::to_lowercase).collect()
}

/// The name that `written` most resembles, if any shares half of its pairs of letters.
pub(crate) fn closest<'a>(written: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = folded(&legalised(written));
    let scored = names.map(|name| (name, strsim::sorensen_dice(&written, &folded(name))));
    let (name, likeness) = scored.max_by(|(_, one), (_, other)| one.total_cmp(other))?;
    (likeness >= 0.5).then_some(name)
}
