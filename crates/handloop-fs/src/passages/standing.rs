//! How likely a kind of file is to hold the truth about a project.

use std::path::Path;

use crate::terms::query::Query;

const HISTORY: &[&str] =
    &["changelog", "changes", "history", "news", "whatsnew", "release", "releases"];
const TESTS: &[&str] = &["test", "tests", "testing", "spec", "specs", "fixtures", "testdata", "t"];
const EXAMPLES: &[&str] = &["example", "examples", "bench", "benches", "benchmarks", "demo"];
const BUILT_FOLDERS: &[&str] = &[
    "dist",
    "build",
    "_build",
    "vendor",
    "node_modules",
    "third_party",
    "target",
    "site-packages",
];
const BUILT_ENDINGS: &[&str] =
    &[".min.js", ".min.css", ".map", ".lock", "-lock.json", ".svg", ".po"];
const PROSE_ENDINGS: &[&str] = &[".md", ".rst", ".txt", ".html", ".htm", ".adoc", "pkg-info"];

/// A factor for the scores of a file's passages. Tests, examples and history count for more
/// when the query asks about them.
pub(super) fn of(place: &Path, query: &Query) -> f32 {
    let path = place.to_string_lossy().to_lowercase();
    let parts: Vec<_> = path.split(['/', '\\']).collect();
    let (name, folders) = parts.split_last().unwrap_or((&"", &[]));
    let is_in =
        |names: &[&str]| folders.iter().any(|folder| names.contains(&folder.trim_matches('_')));
    let name_words = || name.split(['.', '_', '-']);

    let mut factor = 1.0;
    if is_in(BUILT_FOLDERS) || BUILT_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        factor *= 0.5;
    }
    let is_test_file = name_words().any(|word| ["test", "tests", "spec"].contains(&word));
    if is_in(TESTS) || is_test_file {
        factor *= if query.has_word(TESTS) { 0.8 } else { 0.55 };
    } else if query.names_file(name) {
        factor *= 4.0;
    }
    if is_in(EXAMPLES) && !query.has_word(EXAMPLES) {
        factor *= 0.7;
    }
    if is_prose(place) {
        let is_history = is_in(HISTORY) || name_words().any(|word| HISTORY.contains(&word));
        factor *= if is_history && !query.has_word(HISTORY) { 0.5 } else { 0.85 };
    }
    factor
}

/// Whether a file is text for people, in which nothing is defined.
pub(super) fn is_prose(place: &Path) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    PROSE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || ["readme", "license"].iter().chain(HISTORY).any(|plain| name == *plain)
}
