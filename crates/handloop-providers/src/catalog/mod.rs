//! Finds a model in the table that `make_catalog.py` writes.

mod facts;
#[cfg(test)]
mod tests;

use handloop::Prices;

pub use facts::Capability;
pub(crate) use facts::{Facts, Note, Thinking};

const TABLE: &str = include_str!("models.tsv");
/// Only their makers have these models' weights, so they are the same wherever they are served.
const CLOSED: [&str; 8] = ["claude", "gemini", "gpt-3", "gpt-4", "gpt-5", "gpt-6", "o3", "o4"];
const MAKERS: [&str; 3] = ["anthropic", "gemini", "openai"];

struct Row {
    provider: &'static str,
    model: &'static str,
    /// The other cells.
    rest: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (provider, line) = line.split_once('\t')?;
        let (model, rest) = line.split_once('\t')?;
        Some(Row { provider, model, rest })
    })
}

/// What is known about a provider's model, if anything is. A snapshot, or a model that another
/// provider lists, has the same limits but perhaps other prices, so it gets none.
pub(crate) fn find(provider: &str, model: &str) -> Option<Facts> {
    let provider = match provider {
        "openai-chat" => "openai",
        "azure-responses" => "azure",
        other => other,
    };
    let model = model.trim_start_matches("models/");
    if let Some(row) = rows().find(|row| row.provider == provider && row.model == model) {
        return row.facts();
    }
    let wanted = family(model);
    if !CLOSED.iter().any(|start| wanted.starts_with(start)) {
        return None;
    }
    let distance =
        |row: &Row| (row.provider != provider, !MAKERS.contains(&row.provider), row.model.len());
    let row = rows().filter(|row| family(row.model) == wanted).min_by_key(distance)?;
    let facts = row.facts()?;
    // OpenRouter charges the maker's prices, but not for a variant such as `:free`.
    if provider == "openrouter" && MAKERS.contains(&row.provider) && !model.contains(':') {
        return Some(facts);
    }
    // A note about how to reach it holds only where it was made.
    let mut notes = facts.notes;
    notes.retain(|note| ![Note::OpenAiPath, Note::FoundTools].contains(note));
    Some(Facts { prices: None, notes, ..facts })
}

/// A model's name without its maker, region, date or revision: `claude-opus-4-5` for both
/// `anthropic/claude-opus-4.5` and `eu.anthropic.claude-opus-4-5-20251101-v1:0`.
fn family(model: &str) -> String {
    let model = model.to_lowercase();
    let mut name = model.rsplit('/').next().unwrap_or_default();
    for maker in ["anthropic.", "openai."] {
        name = name.rsplit(maker).next().unwrap_or_default();
    }
    let name = name.split(['@', ':']).next().unwrap_or_default();
    let is_suffix = |word: &str| {
        let is_date = word.starts_with("20") && matches!(word.len(), 4 | 8);
        is_date || matches!(word, "v1" | "v2" | "latest")
    };
    let name = name.find("claude").map_or(name, |start| &name[start..]);
    let mut words: Vec<_> = name.split(['-', '.']).take_while(|word| !is_suffix(word)).collect();
    if name.starts_with("claude") {
        // Beside its numbers, Claude's name has one more word. Any others are a host's.
        let mut named = (0..words.len()).filter(|at| words[*at].parse::<u8>().is_err());
        words.truncate(named.nth(2).unwrap_or(words.len()));
    }
    words.join("-")
}

impl Row {
    /// `None` only if the table is damaged, which a test rules out.
    fn facts(&self) -> Option<Facts> {
        let cells: Vec<_> = self.rest.split('\t').collect();
        let [window, output, usual, tier, above, thinking, refused, notes, _retires] = cells[..]
        else {
            return None;
        };
        let prices = match (prices(usual), tier.parse(), prices(above)) {
            (Some(usual), Ok(tokens), Some(above)) => Some(usual.with_tier(tokens, above)),
            (usual, ..) => usual,
        };
        Some(Facts {
            context_window: window.parse().ok(),
            output_limit: output.parse().ok(),
            prices,
            thinking: Some(match thinking {
                "none" => Thinking::Never,
                "budget" => Thinking::Budget,
                "asked" => Thinking::Asked,
                "unasked" => Thinking::Unasked,
                _ => return None,
            }),
            refused: refused.split_whitespace().map(capability).collect::<Option<_>>()?,
            notes: notes.split_whitespace().map(note).collect::<Option<_>>()?,
        })
    }
}

fn prices(cell: &str) -> Option<Prices> {
    let numbers: Vec<f64> =
        cell.split(' ').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let [input, output, read, write] = numbers[..] else { return None };
    Some(Prices::per_million(input, output).with_cache(read, write))
}

fn capability(word: &str) -> Option<Capability> {
    match word {
        "images" => Some(Capability::Images),
        "documents" => Some(Capability::Documents),
        "effort" => Some(Capability::Effort),
        "no-effort" => Some(Capability::NoEffort),
        "sampling" => Some(Capability::Sampling),
        "output-schema" => Some(Capability::OutputSchema),
        "forced-calls" => Some(Capability::ForcedCalls),
        _ => None,
    }
}

fn note(word: &str) -> Option<Note> {
    match word {
        "least-medium" => Some(Note::LeastMedium),
        "samples-at-rest" => Some(Note::SamplesAtRest),
        "cache-marks" => Some(Note::CacheMarks),
        "responses" => Some(Note::Responses),
        "found-tools" => Some(Note::FoundTools),
        "openai-path" => Some(Note::OpenAiPath),
        _ => None,
    }
}
