//! Turns the code in an answer into an edit. Small models that cannot write an `edit_file` call
//! can often write the corrected function, or its corrected lines.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    path::{Path, PathBuf},
};

use handloop::{Value, json};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use strsim::sorensen_dice;

use super::shown::{Shown, without_number};
use crate::{
    definitions::{self, Definition, Kind},
    kinds,
    outline::{self, Role, indentation},
    root::{Root, shown},
};

/// Loose lines are taken for the correction of others only if they are this much alike.
const LEAST_LIKENESS: f64 = 0.6;
/// Added to the likeness of lines that have the number which the answer gives.
const SAME_NUMBER: f64 = 0.25;
/// Of two places, the likelier must be ahead by this much.
const CLEAR_LEAD: f64 = 0.05;
/// Comparing more loose lines than this would be felt.
const MOST_LOOSE_LINES: usize = 200;

/// A file of which the model has seen something.
struct File<'a> {
    place: &'a Path,
    lines: Vec<&'a str>,
    definitions: Vec<Definition<'a>>,
    /// For each line, whether it may be replaced: it is no test, and was shown if it is code.
    is_open: Vec<bool>,
}

/// New text for some lines of a file.
struct Replacement {
    file: usize,
    old: Range<usize>,
    new: Vec<String>,
}

/// The arguments of an edit for each file that the answer corrects.
pub(crate) fn edits(root: &Root, shown_lines: Shown, answer: &str) -> Vec<Value> {
    let mut seen = BTreeMap::<PathBuf, HashSet<String>>::new();
    for (path, lines) in shown_lines {
        if let Ok(place) = root.locate(&path) {
            seen.entry(place).or_default().extend(lines);
        }
    }
    let read = |place| Some((place, root.read_source(PathBuf::as_path(place))?));
    let sources: Vec<_> = seen.keys().filter_map(read).collect();
    let files: Vec<_> =
        sources.iter().map(|(place, source)| File::new(place, source, &seen[*place])).collect();

    let mut replacements = Vec::<Replacement>::new();
    for block in code_blocks(answer) {
        // A model may copy the numbers that it was shown. Code has such lines too, but not throughout.
        let is_numbered =
            block.lines().all(|line| !is_code(line) || without_number(line).is_some());
        let plain = |line| without_number(line).filter(|_| is_numbered).unwrap_or(line);
        let written: Vec<_> = block.lines().map(plain).collect();
        let first_line = block.lines().find(|line| is_code(line)).filter(|_| is_numbered);
        let first_number = first_line.and_then(|line| line.split(':').next()?.trim().parse().ok());
        let mut found = whole_definitions(&files, &written).unwrap_or_default();
        if found.is_empty() {
            found.extend(loose_lines(&files, &written, first_number));
        }
        // Of two versions of the same code, the later is the correction.
        for later in found.into_iter().filter(|found| found.changes_code(&files)) {
            replacements.retain(|earlier| !earlier.overlaps(&later));
            replacements.push(later);
        }
    }
    let mut edits = BTreeMap::<usize, Vec<Value>>::new();
    for replacement in &replacements {
        edits.entry(replacement.file).or_default().push(replacement.to_edit(&files));
    }
    let call =
        |(file, edits): (usize, _)| json!({"path": shown(files[file].place), "edits": edits});
    edits.into_iter().map(call).collect()
}

/// What is between the answer's fences, or all of it if it has none.
fn code_blocks(answer: &str) -> Vec<String> {
    let (mut blocks, mut is_fenced) = (Vec::<String>::new(), false);
    for event in Parser::new(answer) {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                is_fenced = true;
                blocks.push(String::new());
            }
            (Event::Text(text), Some(block)) if is_fenced => *block += &text,
            _ => is_fenced = false,
        }
    }
    if blocks.is_empty() { vec![answer.into()] } else { blocks }
}

impl<'a> File<'a> {
    fn new(place: &'a Path, source: &'a str, seen: &HashSet<String>) -> Self {
        let lines: Vec<_> = source.lines().collect();
        let is_doc = outline::in_docstrings(&lines);
        let is_known = |(at, line): (usize, &&str)| {
            is_doc[at] || !line.contains(char::is_alphanumeric) || seen.contains(line.trim())
        };
        let mut is_open: Vec<_> = lines.iter().enumerate().map(is_known).collect();
        if kinds::is_test(place) {
            is_open.fill(false);
        } else if let Some(tests) = kinds::inline_tests(&lines) {
            is_open[tests].fill(false);
        }
        Self { place, definitions: definitions::of(place, &lines), lines, is_open }
    }

    fn may_replace(&self, lines: Range<usize>) -> bool {
        self.is_open[lines].iter().all(|is_open| *is_open)
    }
}

/// Each written function in the place of its namesake. `None` if that is unclear, or would lose code.
fn whole_definitions(files: &[File<'_>], written: &[&str]) -> Option<Vec<Replacement>> {
    let definitions = definitions::of(Path::new("exports"), written);
    let is_whole_function = |new: &&Definition<'_>| {
        let is_outermost = new.parent.is_none_or(|parent| definitions[parent].kind == Kind::Type);
        new.kind == Kind::Function && new.lines.len() > 1 && is_outermost
    };
    let (mut replacements, mut helpers) = (Vec::<Replacement>::new(), Vec::new());
    for new in definitions.iter().filter(is_whole_function) {
        let (new_lines, mut namesakes, mut exists) =
            (&written[new.lines.clone()], Vec::new(), false);
        for (at, file) in files.iter().enumerate() {
            for old in file.definitions.iter().filter(|old| old.kind == Kind::Function) {
                let old_lines = &file.lines[old.lines.clone()];
                if old.name == new.name || old_lines[0].trim() == new_lines[0].trim() {
                    exists = true;
                    if file.may_replace(old.lines.clone()) {
                        let likeness = sorensen_dice(&old_lines.concat(), &new_lines.concat());
                        namesakes.push((likeness, (at, old.lines.clone())));
                    }
                }
            }
        }
        if !exists && !new.name.starts_with("test") && new.name != "main" {
            helpers.push(new_lines);
        } else if !namesakes.is_empty() {
            let (file, old) = clearly_best(namesakes)?;
            let old_lines = &files[file].lines[old.clone()];
            if new_lines.iter().any(|line| is_ellipsis(line) && !old_lines.contains(line)) {
                return None;
            }
            let replacement = Replacement { file, old, new: fitted(old_lines, new_lines) };
            replacements.retain(|earlier| !earlier.overlaps(&replacement));
            replacements.push(replacement);
        }
    }
    let first = replacements.iter_mut().find(|replacement| replacement.changes_code(files))?;
    let (file, margin) =
        (&files[first.file], &files[first.file].lines[first.old.start..=first.old.start]);
    let mut additions = Vec::new();
    if indentation(margin[0]) == 0 {
        // A model that writes back a module under its own name imports what it has just defined.
        let is_own =
            |line: &str| definitions.iter().any(|new| line.ends_with(&format!(" {}", new.name)));
        let imports = written.iter().filter(|line| is_import(line) && !is_own(line));
        additions
            .extend(imports.filter(|line| !file.lines.contains(line)).map(|line| line.to_string()));
    }
    for helper in helpers {
        additions.extend(fitted(margin, helper).into_iter().chain([String::new()]));
    }
    // A decorator or an attribute must stay with its function.
    let is_attached =
        |line: &&&str| line.trim_start().starts_with('@') || outline::is_comment(line);
    if !additions.is_empty() {
        let above = &file.lines[..first.old.start];
        let attached = &above[above.len() - above.iter().rev().take_while(is_attached).count()..];
        additions.extend(attached.iter().map(|line| line.to_string()));
        first.old.start -= attached.len();
    }
    first.new.splice(0..0, additions);
    Some(replacements)
}

fn is_import(line: &str) -> bool {
    let is_code = !line.ends_with(['.', ':']) && (line.contains("import ") || line.ends_with(';'));
    outline::role(line) == Role::Import && is_code && indentation(line) == 0
}

fn is_ellipsis(line: &str) -> bool {
    line.trim_start_matches([' ', '\t', '#', '/']).starts_with("...")
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !outline::is_comment(line)
}

/// Lines in the place of as many shown ones that they resemble.
fn loose_lines(
    files: &[File<'_>],
    written: &[&str],
    first_number: Option<usize>,
) -> Option<Replacement> {
    let new: Vec<_> = written.iter().copied().filter(|line| is_code(line)).collect();
    if new.is_empty()
        || new.len() > MOST_LOOSE_LINES
        || written.iter().any(|line| is_ellipsis(line))
    {
        return None;
    }
    let mut places = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let is_doc = outline::in_docstrings(&file.lines);
        let code =
            (0..file.lines.len()).filter(|line| is_code(file.lines[*line]) && !is_doc[*line]);
        for old in code.collect::<Vec<_>>().windows(new.len()) {
            if old.iter().all(|line| file.is_open[*line]) {
                let likeness = |(old, new): (&usize, &&str)| sorensen_dice(file.lines[*old], new);
                let total: f64 = old.iter().zip(&new).map(likeness).sum();
                let bonus = if first_number == Some(old[0] + 1) { SAME_NUMBER } else { 0.0 };
                places.push((total / new.len() as f64 + bonus, (at, old.to_vec())));
            }
        }
    }
    places.retain(|(likeness, _)| *likeness >= LEAST_LIKENESS);
    let (file, old) = clearly_best(places)?;
    let (lines, first, last) = (&files[file].lines, *old.first()?, *old.last()?);
    let mut replaced: Vec<_> = lines[first..=last].iter().map(|line| line.to_string()).collect();
    for (at, new) in old.into_iter().zip(new) {
        replaced[at - first] = format!("{}{}", &lines[at][..indentation(lines[at])], new.trim());
    }
    Some(Replacement { file, old: first..last + 1, new: replaced })
}

fn clearly_best<T>(mut scored: Vec<(f64, T)>) -> Option<T> {
    scored.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (likeness, best) = scored.pop()?;
    scored.last().is_none_or(|(next, _)| likeness - next >= CLEAR_LEAD).then_some(best)
}

impl Replacement {
    fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file && self.old.start < other.old.end && other.old.start < self.old.end
    }

    /// Whether it does more than drop blank lines or reword comments.
    fn changes_code(&self, files: &[File<'_>]) -> bool {
        let old = files[self.file].lines[self.old.clone()].iter().copied();
        let new = self.new.iter().map(String::as_str);
        let code = |line: &&str| is_code(line);
        !old.filter(code).map(str::trim_end).eq(new.filter(code).map(str::trim_end))
    }

    /// Its old text takes in the lines above it, until that is in the file only once.
    fn to_edit(&self, files: &[File<'_>]) -> Value {
        let lines = &files[self.file].lines;
        let (source, mut start) = (lines.join("\n"), self.old.start);
        while start > 0 && source.matches(&lines[start..self.old.end].join("\n")).nth(1).is_some() {
            start -= 1;
        }
        let above: String =
            lines[start..self.old.start].iter().map(|line| format!("{line}\n")).collect();
        let old_text = lines[start..self.old.end].join("\n");
        json!({"old_text": old_text, "new_text": above + &self.new.join("\n")})
    }
}

/// The new lines at the indentation of the old, with the old docstring if they have none.
fn fitted(old: &[&str], new: &[&str]) -> Vec<String> {
    let margin = &old[0][..indentation(old[0])];
    let own_margin = &new[0][..indentation(new[0])];
    let moved = |line: &&str| match line.strip_prefix(own_margin) {
        Some(rest) if !rest.trim().is_empty() => format!("{margin}{rest}"),
        _ => line.trim_end().into(),
    };
    let mut lines: Vec<_> = new.iter().map(moved).collect();
    if let (Some(docstring), None) = (outline::docstring(old), outline::docstring(new))
        && let Some(body) = outline::python_body(new)
    {
        let mut kept: Vec<_> = old[docstring].iter().map(|line| line.to_string()).collect();
        kept[0] = format!("{}{}", &lines[body][..indentation(&lines[body])], kept[0].trim_start());
        lines.splice(body..body, kept);
    }
    lines
}
