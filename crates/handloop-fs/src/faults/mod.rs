//! `find_fault`: from a failure to the code that is likeliest to have caused it, with nothing run.

mod failure;
mod graph;
mod rank;

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use handloop::{CallContext, JsonSchema, ToolError, ToolOutput, schemars};
use serde::Deserialize;

use crate::{
    kinds::{self, EXAMPLES},
    page::Page,
    root::{Root, shown},
    walk,
};
pub use failure::Failure;
use graph::Graph;
use rank::Suspect;

pub(crate) const DESCRIPTION: &str = "Returns the code that is likeliest to have caused a failure, \
    by following its traceback and the names that the failing tests use. It runs nothing.";

/// In a larger project, only the files nearest to the failure are read.
const MAX_SOURCE_BYTES: usize = 16 << 20;
/// However large the budget, more than this is better asked for.
const PAGE_BYTES: usize = 16 << 10;
const LINE_BYTES: usize = 300;
/// Code in one of these can call code in the others.
const FAMILIES: &[&[&str]] = &[
    &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "vue"],
    &["c", "h", "cc", "cpp", "cxx", "hh", "hpp"],
    &["java", "kt", "scala", "groovy"],
];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The failure's output, or the places that it names, such as `tests/cart.py:12`.
    #[schemars(length(min = 1))]
    failure: String,
    /// Optional: 2 for the next likeliest code, and so on.
    #[schemars(range(min = 1, max = 20))]
    page: Option<usize>,
}

pub(crate) fn run(root: &Root, args: Args, context: &CallContext) -> Result<ToolOutput, ToolError> {
    let files = walk::files(root, context);
    let failure = Failure::read(root, &files, &args.failure);
    let Some(first) = failure.sites.first() else {
        return Err(ToolError::new(
            "That names no line of the project. Give a traceback, or search for the failure's words.",
        ));
    };
    let sources = sources(root, &files, &failure, &first.place, context);
    let graph = Graph::of(&sources);
    let mut suspects = rank::suspects(&graph, &failure, &args.failure);

    let mut text = String::new();
    for _ in 0..args.page.unwrap_or(1) {
        text = take_page(&graph, &mut suspects, Page::new(context).room().min(PAGE_BYTES));
    }
    if text.is_empty() {
        return Err(ToolError::new("The failure leads to no more code. Search for its words."));
    }
    root.seen.note_printed(&text);
    Ok(text.into())
}

pub(crate) fn read_failure(root: &Root, output: &str) -> Failure {
    Failure::read(root, &walk::files(root, &CallContext::new()), output)
}

/// The files in the languages of those that the failure names.
fn sources<'a>(
    root: &Root,
    files: &'a [PathBuf],
    failure: &Failure,
    first: &Path,
    context: &CallContext,
) -> Vec<(&'a Path, String)> {
    let named: BTreeSet<_> = failure.sites.iter().map(|site| site.place.as_path()).collect();
    let mut endings: BTreeSet<_> = named.iter().filter_map(|place| place.extension()).collect();
    for family in FAMILIES {
        if family.iter().any(|ending| endings.contains(OsStr::new(ending))) {
            endings.extend(family.iter().map(OsStr::new));
        }
    }
    let is_source = |place: &&Path| {
        let is_own = !kinds::is_built(place) && !kinds::is_in(place, EXAMPLES);
        named.contains(place)
            || is_own && place.extension().is_some_and(|own| endings.contains(own))
    };
    let mut places: Vec<_> = files.iter().map(PathBuf::as_path).filter(is_source).collect();
    let shared_folders = |place: &Path| place.iter().zip(first).take_while(|(a, b)| a == b).count();
    places.sort_by_key(|place| std::cmp::Reverse((named.contains(place), shared_folders(place))));

    let (mut sources, mut bytes) = (Vec::new(), 0);
    for place in places {
        if bytes > MAX_SOURCE_BYTES || context.is_cancelled() {
            break;
        }
        if let Some(source) = root.read_source(place) {
            bytes += source.len();
            sources.push((place, source));
        }
    }
    sources
}

/// Writes the best suspects that fit, and removes them. The parts of one definition stand together.
fn take_page(graph: &Graph<'_>, suspects: &mut Vec<Suspect>, mut room: usize) -> String {
    let mut chosen = Vec::<(usize, BTreeSet<usize>)>::new();
    let mut misfits = 0;
    suspects.retain(|suspect| {
        let lines = BTreeSet::from_iter(suspect.lines.iter().copied());
        let bytes = block(graph, suspect.node, &lines).len();
        // A little room at the end is no reason to show something unlikely.
        if misfits >= 3 || bytes > room && !chosen.is_empty() {
            misfits += 1;
            return true;
        }
        room = room.saturating_sub(bytes);
        match chosen.iter_mut().find(|(node, _)| *node == suspect.node) {
            Some((_, shown)) => shown.extend(lines),
            None => chosen.push((suspect.node, lines)),
        }
        false
    });
    let mut text = String::new();
    for (node, mut lines) in chosen {
        // A docstring says what the code should do, and gets what room is left.
        let (file, extent) =
            (&graph.files[graph.nodes[node].file], graph.nodes[node].definition.lines.clone());
        for at in extent.filter(|at| file.is_doc[*at] && file.owners[*at] == Some(node)) {
            let Some(left) = room.checked_sub(numbered(at, file.lines[at]).len()) else { break };
            room = left;
            lines.insert(at);
        }
        text += &block(graph, node, &lines);
    }
    text.trim_end().into()
}

/// Numbered lines under their path, after the first lines of their definition and of what that is in.
fn block(graph: &Graph<'_>, node: usize, lines: &BTreeSet<usize>) -> String {
    let (file, definition) = (&graph.files[graph.nodes[node].file], &graph.nodes[node].definition);
    let mut lines = lines.clone();
    lines.insert(definition.lines.start);
    lines.extend(definition.parent.map(|parent| graph.nodes[parent].definition.lines.start));
    let lines: String = lines.iter().map(|at| numbered(*at, file.lines[*at])).collect();
    format!("{}\n{lines}\n", shown(file.place))
}

fn numbered(at: usize, line: &str) -> String {
    let end = line.floor_char_boundary(LINE_BYTES);
    format!("{}: {}{}\n", at + 1, &line[..end], if end < line.len() { "…" } else { "" })
}
