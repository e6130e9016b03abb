//! Turns the code in an answer into an edit. Small models that cannot write an `edit_file` call
//! can often write the corrected function.

use std::{collections::BTreeSet, io::Read, ops::Range};

use handloop::{Status, ToolCall, ToolResult, Value, json};

use crate::{
    outline::{self, Role, indentation},
    root::{Root, shown},
    text,
};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A function or type, with its lines.
struct Definition<'a> {
    name: &'a str,
    lines: &'a [&'a str],
}

/// The paths that these calls have shown to the model, as far as they can be told from text.
pub(crate) fn shown_paths<'a>(
    calls: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (call, result) in calls.filter(|(_, result)| result.status() == Status::Ok) {
        if call.name() == "read_file" {
            let arguments: Value = call.arguments().parse().unwrap_or_default();
            paths.extend(arguments["path"].as_str().map(String::from));
        } else if call.name() == "find_passages" {
            let headings = result.text().split("\n\n").filter_map(|passage| passage.lines().next());
            paths.extend(headings.map(String::from));
        }
    }
    paths
}

/// The arguments of the edit, if just one of `paths` defines what the answer defines anew.
pub(crate) fn edit(root: &Root, paths: &BTreeSet<String>, answer: &str) -> Option<Value> {
    let answer: Vec<_> = answer.lines().map(without_line_number).collect();
    let written = definitions(&answer);
    let places: BTreeSet<_> = paths.iter().filter_map(|path| root.locate(path).ok()).collect();
    let mut found = Vec::new();
    for place in places {
        let Ok((file, ..MAX_FILE_BYTES)) = root.open_file(&place) else { continue };
        let Ok(Some(text)) = text::read_all(file.take(MAX_FILE_BYTES)) else { continue };
        let lines: Vec<_> = text.lines().collect();
        if written.iter().any(|definition| !places_of(definition.name, &lines).is_empty()) {
            found.push((place, edits(&lines, &written, &answer)?));
        }
    }
    match &found[..] {
        [(place, edits)] if !edits.is_empty() => {
            Some(json!({"path": shown(place), "edits": edits}))
        }
        _ => None,
    }
}

/// The outermost definitions of an answer. Of two with one name, the later is the correction.
fn definitions<'a>(lines: &'a [&'a str]) -> Vec<Definition<'a>> {
    let (mut definitions, mut at) = (Vec::<Definition<'_>>::new(), 0);
    while at < lines.len() {
        let Role::Block(name) = outline::role(lines[at]) else {
            at += 1;
            continue;
        };
        let extent = outline::extent(lines, at);
        at = extent.end;
        if extent.len() > 1 {
            definitions.retain(|earlier| earlier.name != name);
            definitions.push(Definition { name, lines: &lines[extent] });
        }
    }
    definitions
}

fn places_of(name: &str, lines: &[&str]) -> Vec<Range<usize>> {
    let starts = (0..lines.len()).filter(|at| outline::role(lines[*at]) == Role::Block(name));
    starts.take(2).map(|start| outline::extent(lines, start)).collect()
}

/// `None` if the answer has more than one reading, or would lose code.
fn edits(file: &[&str], written: &[Definition<'_>], answer: &[&str]) -> Option<Vec<Value>> {
    let is_new_import = |line: &&&str| {
        let is_code =
            !line.ends_with(['.', ':']) && (line.contains("import ") || line.ends_with(';'));
        outline::role(line) == Role::Import
            && is_code
            && indentation(line) == 0
            && !file.contains(line)
    };
    let mut additions: Vec<String> =
        answer.iter().filter(is_new_import).map(|line| line.to_string()).collect();
    let mut replacements = Vec::new();
    for definition in written {
        match &places_of(definition.name, file)[..] {
            [] if definition.name.starts_with("test") || definition.name == "main" => {}
            [] => additions.push(definition.lines.join("\n") + "\n"),
            [place] => replacements.push((&file[place.clone()], definition.lines)),
            _ => return None,
        }
    }
    // A model that writes back a module under its own name imports what it has just defined.
    additions.retain(|line| {
        let is_import = outline::role(line) == Role::Import;
        !is_import
            || written.iter().all(|definition| !line.ends_with(&format!(" {}", definition.name)))
    });

    let mut edits = Vec::new();
    for (old, new) in replacements {
        if leaves_out_code(old, new) {
            return None;
        }
        let (old_text, mut new_text) = (old.join("\n"), fitted(old, new).join("\n"));
        if indentation(old[0]) == 0 && !additions.is_empty() {
            new_text = format!("{}\n{new_text}", std::mem::take(&mut additions).join("\n"));
        }
        if new_text != old_text {
            edits.push(json!({"old_text": old_text, "new_text": new_text}));
        }
    }
    additions.is_empty().then_some(edits)
}

/// Whether the new text has an ellipsis for old code, or lacks a method that the old one has.
fn leaves_out_code(old: &[&str], new: &[&str]) -> bool {
    let is_ellipsis =
        |line: &str| line.trim_start_matches([' ', '\t', '#', '/']).starts_with("...");
    let has_ellipsis = new.iter().any(|line| is_ellipsis(line) && !old.contains(line));
    let is_type = old[0].split_whitespace().any(|word| matches!(word, "class" | "impl" | "trait"));
    let is_lacking = |line: &&str| match outline::role(line) {
        Role::Block(name) => places_of(name, new).is_empty(),
        _ => false,
    };
    has_ellipsis || (is_type && old.iter().any(is_lacking))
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

/// A model may copy the numbers that it was shown.
fn without_line_number(line: &str) -> &str {
    match line.split_once(':') {
        Some((number, rest)) if number.parse::<u64>().is_ok() => {
            rest.strip_prefix(' ').unwrap_or(rest)
        }
        _ => line,
    }
}
