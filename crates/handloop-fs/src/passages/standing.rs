//! How likely a kind of file is to hold the truth about a project.

use std::path::Path;

use crate::{
    kinds::{self, EXAMPLES, HISTORY, TESTS},
    terms::query::Query,
};

/// A factor for the scores of a file's passages. Tests, examples and history count for more
/// when the query asks about them.
pub(super) fn of(place: &Path, query: &Query) -> f32 {
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut factor = 1.0;
    if kinds::is_built(place) {
        factor *= 0.5;
    }
    if kinds::is_in(place, TESTS) || kinds::is_test(place) {
        factor *= if query.has_word(TESTS) { 0.8 } else { 0.55 };
    } else if query.names_file(&name) {
        factor *= 4.0;
    }
    if kinds::is_in(place, EXAMPLES) && !query.has_word(EXAMPLES) {
        factor *= 0.7;
    }
    if kinds::is_prose(place) {
        let is_history = kinds::is_in(place, HISTORY) || kinds::is_named(place, HISTORY);
        factor *= if is_history && !query.has_word(HISTORY) { 0.5 } else { 0.85 };
    }
    factor
}
