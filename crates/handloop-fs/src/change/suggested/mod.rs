//! Turns the code in an answer into an edit. Small models that cannot write an `edit_file` call
//! can often write the corrected function, or its corrected lines.

mod functions;
mod lines;
mod replacement;

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use handloop::{Value, json};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::shown::{Shown, without_number};
use crate::root::{Root, shown};
use functions::whole_definitions;
use lines::{loose_lines, old_and_new};
use replacement::{File, Replacement, is_code};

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
    if replacements.is_empty() {
        replacements.extend(old_and_new(&files, answer).filter(|found| found.changes_code(&files)));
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
