//! What kind of file a path is, by the conventions of programmers.

use std::{ops::Range, path::Path};

use crate::{outline, words::words};

pub(crate) const HISTORY: &[&str] =
    &["changelog", "changes", "history", "news", "whatsnew", "release", "releases"];
pub(crate) const TESTS: &[&str] =
    &["test", "tests", "testing", "spec", "specs", "fixtures", "testdata", "t"];
pub(crate) const EXAMPLES: &[&str] =
    &["example", "examples", "bench", "benches", "benchmarks", "demo"];
/// A folder named `testing` or `spec` is often a part of the product.
const TEST_FOLDERS: &[&str] = &["test", "tests", "fixtures", "testdata", "t"];
/// In these languages no runner goes by the start of a file's name.
const WITHOUT_TEST_PREFIX: &[&str] = &[".rs", ".go", ".ts"];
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

/// Whether a file is in a folder with one of these names.
pub(crate) fn is_in(place: &Path, names: &[&str]) -> bool {
    let mut folders = place.parent().into_iter().flatten();
    folders.any(|folder| names.contains(&folder.to_string_lossy().to_lowercase().trim_matches('_')))
}

/// Whether a file's name has one of these words.
pub(crate) fn is_named(place: &Path, wanted: &[&str]) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy();
    words(&name).any(|word| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(word)))
}

pub(crate) fn is_test(place: &Path) -> bool {
    let stem = place.file_stem().unwrap_or_default().to_string_lossy();
    let lowered: Vec<_> = words(&stem).map(str::to_lowercase).collect();
    let is_named_so = match &Vec::from_iter(lowered.iter().map(String::as_str))[..] {
        [.., "test" | "tests"] | [_, .., "spec"] | ["conftest" | "pytest"] => true,
        ["test", ..] => !has_ending(place, WITHOUT_TEST_PREFIX),
        _ => false,
    };
    is_named_so || is_in(place, TEST_FOLDERS)
}

/// Whether a file was made by a program, or is another project's.
pub(crate) fn is_built(place: &Path) -> bool {
    is_in(place, BUILT_FOLDERS) || has_ending(place, BUILT_ENDINGS)
}

/// Whether a file is text for people, in which nothing is defined.
pub(crate) fn is_prose(place: &Path) -> bool {
    let name = place.file_name().unwrap_or_default();
    has_ending(place, PROSE_ENDINGS)
        || ["readme", "license"].iter().chain(HISTORY).any(|plain| name.eq_ignore_ascii_case(plain))
}

/// The lines of the module of tests that a file of Rust has beside its code.
pub(crate) fn inline_tests(lines: &[&str]) -> Option<Range<usize>> {
    let marks = (0..lines.len()).filter(|at| lines[*at].trim() == "#[cfg(test)]");
    let mut marked = marks.filter_map(|mark| {
        let item = (mark..lines.len()).find(|at| !lines[*at].trim_start().starts_with('#'))?;
        Some((mark, item))
    });
    let is_module = |line: &str| line.contains("mod ") && line.trim_end().ends_with('{');
    let (mark, module) = marked.find(|(_, item)| is_module(lines[*item]))?;
    Some(mark..outline::extent(lines, module).end)
}

fn has_ending(place: &Path, endings: &[&str]) -> bool {
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}
