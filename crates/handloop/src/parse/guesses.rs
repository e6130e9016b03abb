//! Finds the values of a call that come from nowhere.
//!
//! It goes by their shape. Free text is never a guess, nor is a number that one step of arithmetic gives.

use serde_json::Value;

use handloop_text::terms;

/// Each value costs a pass over the conversation, so no more of one call's are looked for.
const MOST_VALUES: usize = 16;
/// A whole number up to this is often written as a word, or is a count.
const SMALL_NUMBER: f64 = 12.0;
/// With many more numbers to compute from, any guess would be the result of some sum.
const MOST_OPERANDS: usize = 24;
/// A text with more words or bytes is free text, and no name.
const NAME_WORDS: usize = 2;
const NAME_BYTES: usize = 100;

/// Which values must have a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Placeholders,
    /// Ids too, which no model can work out.
    Ids,
    /// Amounts and names too.
    All,
}

/// What the model has been shown.
#[derive(Default)]
pub(crate) struct Sources<'a> {
    /// Messages and results, the latest first.
    pub(crate) shown: Vec<&'a str>,
    /// Instructions and definitions. Their limits and examples are nothing to compute from.
    pub(crate) preamble: Vec<&'a str>,
    /// Its own words, and the arguments of its calls that succeeded.
    pub(crate) written: Vec<&'a str>,
    pub(crate) failures: Vec<Failure<'a>>,
}

/// A call that did not succeed.
pub(crate) struct Failure<'a> {
    pub(crate) arguments: &'a str,
    pub(crate) text: &'a str,
}

/// A value that is worth looking for.
pub(crate) struct Suspect<'a> {
    pub(crate) field: &'a str,
    value: &'a Value,
    scope: Scope,
}

/// The values of these arguments that must have a source.
pub(crate) fn suspects(arguments: &Value, scope: Scope) -> Vec<Suspect<'_>> {
    let mut found = Vec::new();
    collect("", arguments, scope, &mut found);
    found
}

/// Whether two calls' arguments have an id, an amount or a name in common.
pub(crate) fn share_a_value(one: &Value, other: &Value) -> bool {
    let others = suspects(other, Scope::All);
    suspects(one, Scope::All).iter().any(|one| others.iter().any(|other| one.value == other.value))
}

fn collect<'a>(field: &'a str, value: &'a Value, scope: Scope, found: &mut Vec<Suspect<'a>>) {
    let is_in_scope = scope == Scope::All || (scope == Scope::Ids && names_an_id(field));
    let is_suspect = match value {
        Value::Object(fields) => {
            return fields.iter().for_each(|(field, value)| collect(field, value, scope, found));
        }
        Value::Array(items) => {
            return items.iter().for_each(|item| collect(field, item, scope, found));
        }
        Value::Number(number) => is_in_scope && !number.as_f64().is_some_and(is_small),
        Value::String(text) => {
            is_placeholder(field, text)
                || (is_in_scope && is_name(text) && !text.starts_with(['<', '{']))
        }
        Value::Null | Value::Bool(_) => false,
    };
    if is_suspect && found.len() < MOST_VALUES {
        found.push(Suspect { field, value, scope });
    }
}

fn names_an_id(field: &str) -> bool {
    let field = field.strip_suffix('s').unwrap_or(field);
    field == "id" || ["_id", "-id", "Id", "ID"].iter().any(|suffix| field.ends_with(suffix))
}

fn is_small(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= SMALL_NUMBER
}

/// A sentence in a script without spaces has many bytes in one word, and most of them beyond ASCII.
fn is_name(text: &str) -> bool {
    let is_unspaced_sentence = text.chars().filter(|c| c.len_utf8() > 2).count() > 6;
    text.len() <= NAME_BYTES
        && text.split_whitespace().count() <= NAME_WORDS
        && !is_unspaced_sentence
}

/// Words in brackets and nothing else, such as `<card_number>` or `{{id of the order}}`. A tag looks the
/// same, so they must be many, or name the field.
fn is_placeholder(field: &str, text: &str) -> bool {
    let brackets = [("<", ">"), ("{{", "}}")];
    let inside =
        brackets.iter().find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | ' ');
    let Some(inside) = inside.filter(|inside| inside.chars().all(is_part)) else { return false };
    let field = field.to_lowercase();
    let words: Vec<_> = inside.trim().split(['_', ' ']).collect();
    words.len() > 2
        || words.iter().any(|word| word.len() > 2 && field.contains(&word.to_lowercase()))
}

impl Sources<'_> {
    /// Whether a value has a source. `stood_by` are the arguments that it was sent back with before.
    pub(crate) fn account_for(&self, suspect: &Suspect<'_>, stood_by: &[&str]) -> bool {
        let Suspect { field, value, scope } = suspect;
        // A model that guesses this freely would stand by a placeholder too.
        if let Some(text) =
            value.as_str().filter(|text| *scope == Scope::All && is_placeholder(field, text))
        {
            return has_text(&self.shown, text) || has_text(&self.preamble, text);
        }
        let mut texts = [stood_by, &self.shown, &self.written, &self.preamble].concat();
        // An error that echoes a value is no source for it.
        let news = self.failures.iter().filter(|failure| !has(&[failure.arguments], value));
        texts.extend(news.map(|failure| failure.text));
        let amount = value.as_f64().filter(|_| !names_an_id(field));
        has(&texts, value) || amount.is_some_and(|amount| self.gives(amount.abs()))
    }

    /// Two fields with one number that was shown only once. A small model fills a gap with what is at hand.
    pub(crate) fn twins<'a>(
        &self,
        suspects: &[Suspect<'a>],
        stood_by: &[&str],
    ) -> Option<[&'a str; 2]> {
        let amounts = suspects.iter().filter(|suspect| suspect.scope == Scope::All);
        for (one, number) in amounts.filter_map(|suspect| Some((suspect, suspect.value.as_f64()?)))
        {
            let is_twin =
                |other: &&Suspect<'_>| other.field != one.field && other.value == one.value;
            let Some(other) = suspects.iter().find(is_twin) else { continue };
            let numbers = stood_by.iter().chain(&self.shown).flat_map(|text| numbers_in(text));
            if numbers.filter(|shown| *shown == number).take(2).count() == 1 {
                return Some([one.field, other.field]);
            }
        }
        None
    }

    /// Whether it is a recent number rounded or in cents, or what two of them give.
    fn gives(&self, number: f64) -> bool {
        let operands = self.shown.iter().flat_map(|text| numbers_in(text));
        let operands: Vec<_> = operands.take(MOST_OPERANDS).collect();
        let is_it = |result: &f64| (result - number).abs() <= 0.01;
        operands.iter().any(|one| {
            let with = |other: &f64| {
                let part = one * other / 100.0;
                [one + other, one - other, one * other, one / other, part, one + part, one - part]
            };
            let units = if is_small(*one) { [*one; 2] } else { [one * 100.0, one / 100.0] };
            [one.floor(), one.ceil()].iter().chain(&units).any(is_it)
                || operands.iter().flat_map(with).any(|result| is_it(&result))
        })
    }
}

fn has(texts: &[&str], value: &Value) -> bool {
    let Some(name) = value.as_str() else {
        let number = value.as_f64().unwrap_or_default().abs();
        // It is most often spelt the same, which is far quicker to find.
        let spelt = number.to_string();
        return texts.iter().any(|text| has_digits(text, &spelt))
            || texts.iter().any(|text| numbers_in(text).contains(&number));
    };
    if has_text(texts, name) {
        return true;
    }
    // People write a long number in groups.
    if name.bytes().all(|byte| byte.is_ascii_digit()) && name.len() > 2 {
        return texts.iter().any(|text| text.replace([' ', '-'], "").contains(name));
    }
    if name.starts_with(['<', '{']) {
        return false;
    }
    // A name can be put together from parts, as a path or a date is.
    let parts = name.split(|c: char| !c.is_alphanumeric());
    parts.filter(|part| part.len() > 2).all(|part| has_text(texts, part))
}

fn has_digits(text: &str, digits: &str) -> bool {
    let is_part = |c: char| c.is_ascii_digit() || c == '.';
    let mut places = text.match_indices(digits);
    places.any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + digits.len()..].starts_with(is_part)
    })
}

/// In any letter case. The exact spelling is tried first, since that needs no copy.
fn has_text(texts: &[&str], wanted: &str) -> bool {
    let lower = wanted.to_lowercase();
    texts.iter().any(|text| text.contains(wanted))
        || texts.iter().any(|text| text.to_lowercase().contains(&lower))
}

/// A comma between digits can group them, be a decimal mark or part a list, so it has all three readings.
fn numbers_in(text: &str) -> Vec<f64> {
    let read = |text: &str| -> Vec<f64> {
        let numbers = terms(text).filter(|term| term.is_number());
        numbers.filter_map(|term| term.key.parse().ok()).collect()
    };
    // Each run of digits is read alone, so that it is found inside a word too.
    let runs = text.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ',' | '_'));
    let mut numbers = Vec::new();
    for run in runs.map(|run| run.trim_matches(['.', ',', '_'])).filter(|run| !run.is_empty()) {
        let mut readings = read(run);
        if run.contains(',') {
            readings.extend(read(&run.replace('.', "").replace(',', ".")));
            readings.extend(run.split(',').flat_map(read));
            readings.sort_by(f64::total_cmp);
            readings.dedup();
        }
        numbers.extend(readings);
    }
    numbers
}
