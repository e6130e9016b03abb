//! The functions, types, constants and test cases of a file, with their lines.

use std::{ops::Range, path::Path};

use crate::{
    kinds,
    outline::{self, Role, indentation},
};

/// What a function of up to this many lines defines inside itself is a part of it.
const WHOLE_LINES: usize = 60;
const TYPE_KEYWORDS: &[&str] = &["class", "enum", "impl", "interface", "module", "struct", "trait"];

#[derive(Clone, Debug)]
pub(crate) struct Definition<'a> {
    /// What other code calls it. A test case has none.
    pub(crate) name: &'a str,
    pub(crate) kind: Kind,
    pub(crate) lines: Range<usize>,
    /// The position of the definition that it is in.
    pub(crate) parent: Option<usize>,
    pub(crate) is_test: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Type,
    Function,
    Value,
    /// A block with a title, such as `test("adds", () => {`.
    Case,
}

/// A file's definitions, each before those inside it.
pub(crate) fn of<'a>(place: &'a Path, lines: &[&'a str]) -> Vec<Definition<'a>> {
    let (is_test_file, inline_tests) = (kinds::is_test(place), kinds::inline_tests(lines));
    let is_in_string = outline::in_strings(lines);
    let mut definitions = Vec::<Definition<'a>>::new();
    let mut parent: Option<usize> = None;
    for (at, line) in lines.iter().enumerate().filter(|(at, _)| !is_in_string[*at]) {
        while let Some(ended) = parent.filter(|open| definitions[*open].lines.end <= at) {
            parent = definitions[ended].parent;
        }
        let is_test =
            is_test_file || inline_tests.as_ref().is_some_and(|tests| tests.contains(&at));
        let Some((name, kind)) = opened_by(line, place, is_test) else { continue };
        let stands_alone = match parent.map(|open| &definitions[open]) {
            None => kind != Kind::Value || indentation(line) == 0,
            Some(outer) if outer.kind == Kind::Type || kind == Kind::Case => true,
            Some(outer) => kind != Kind::Value && !is_test && outer.lines.len() > WHOLE_LINES,
        };
        if stands_alone {
            let lines = outline::extent(lines, at);
            definitions.push(Definition { name, kind, lines, parent, is_test });
            parent = Some(definitions.len() - 1);
        }
    }
    definitions
}

/// The name and the kind of what begins on a line.
fn opened_by<'a>(line: &'a str, place: &'a Path, is_test: bool) -> Option<(&'a str, Kind)> {
    let text = line.trim();
    if let Some(implemented) = implemented_type(text) {
        return Some((implemented, Kind::Type));
    }
    let opens_closure = text.ends_with(" do")
        || text.ends_with('{') && (text.contains("function") || text.contains("=>"));
    let (name, kind) = match outline::role(line) {
        Role::Value(name) if opens_closure => (name, Kind::Function),
        Role::Value(name) => (name, Kind::Value),
        Role::Import => return None,
        _ if is_test && opens_closure && text.contains(['"', '\'', '`']) => {
            return Some(("", Kind::Case));
        }
        Role::Block(name)
            if identifiers(text).take(3).any(|word| TYPE_KEYWORDS.contains(&word)) =>
        {
            (name, Kind::Type)
        }
        Role::Block(name) => (name, Kind::Function),
        Role::Other => return None,
    };
    // What a module exports as a whole is imported under the module's name.
    let name = match name.rsplit('.').next().unwrap_or_default() {
        "" | "exports" | "function" => place.file_stem()?.to_str()?,
        last => last,
    };
    Some((name, kind))
}

/// `Version` in `impl<T> From<T> for Version<T> {`.
fn implemented_type(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("impl").filter(|rest| rest.starts_with([' ', '<']))?;
    let subject = match rest.split_once(" for ") {
        Some((_, subject)) => subject,
        None if rest.starts_with('<') => rest.split_once("> ")?.1,
        None => rest,
    };
    identifiers(subject.split(['<', '{']).next()?).last()
}

pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| !c.is_numeric()))
}
