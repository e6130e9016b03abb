//! `list_files`.

use std::path::{Path, PathBuf};

use handloop::{CallContext, JsonSchema, ToolError, ToolOutput, schemars};
use serde::Deserialize;

use crate::{
    filter::Filter,
    page::{Page, count},
    root::{Root, shown},
    search,
    walk::{self, Entry, Kind},
};

pub(crate) const DESCRIPTION: &str = "Returns the paths of the project's files, subfolders \
    included. Use it to see what exists, or to find a file by name. It cannot show or search what \
    is inside files.";

const MAX_LINES: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// Optional folder to list.
    directory: Option<String>,
    /// Optional filter on file names.
    glob: Option<String>,
}

pub(crate) fn run(root: &Root, args: Args, context: &CallContext) -> Result<ToolOutput, ToolError> {
    let filter = Filter::new(args.glob.as_deref())?;
    let written = args.directory.unwrap_or_default();
    let folder = search::locate(root, &written, &args.glob.unwrap_or_default(), context)?;
    Ok(listing(root, &folder, filter.as_ref(), Page::new(context), context).into())
}

pub(crate) fn listing(
    root: &Root,
    folder: &Path,
    filter: Option<&Filter>,
    mut page: Page,
    context: &CallContext,
) -> String {
    let tree = walk::tree(root, folder, usize::MAX, context);
    let kept = |entry: &&Entry| filter.is_none_or(|filter| filter.keeps(&entry.place));
    let mut entries: Vec<_> = tree.entries.iter().filter(kept).collect();
    if tree.entries.is_empty() {
        page.add(&format!("There are no files in `{}`.", shown(folder)));
    } else if entries.is_empty()
        && let Some(filter) = filter
    {
        page.add(&format!("No file's name matches `{}`.", filter.written));
        search::mentions(root, &[&filter.written], &mut page, context);
        page.add("These files exist:");
        entries.extend(&tree.entries);
    }

    // Fold folders into one line each, as deep down as still fits.
    let top = folder.iter().count() + 1;
    let deepest = entries.iter().map(|entry| entry.place.iter().count()).max().unwrap_or(top);
    let fits = |lines: &[String]| {
        lines.len() <= MAX_LINES
            && lines.iter().map(|line| line.len() + 1).sum::<usize>() < page.room()
    };
    let deeper = (top + 1..=deepest).map(|depth| (depth, lines(&entries, depth)));
    let (depth, lines) = deeper
        .take_while(|(_, lines)| fits(lines))
        .last()
        .unwrap_or_else(|| (top, lines(&entries, top)));

    let listed = page.offer_all(lines.iter().take(MAX_LINES));
    if listed < lines.len() {
        page.add(&format!(
            "[These are the first {listed} of {} entries. For the rest, give a `glob` such as `n*`, or a subfolder as `directory`.]",
            lines.len()
        ));
    } else if depth < deepest {
        page.add(&format!(
            "[{} in all. To see inside a folder, give it as `directory`.]",
            count(entries.len(), "file")
        ));
    }
    let skipped = tree.skipped.phrases();
    if !skipped.is_empty() && (entries.is_empty() || !tree.skipped.ignored.is_empty()) {
        page.offer(&format!("[Not listed: {}.]", skipped.join("; ")));
    }
    page.into_text()
}

/// A line for each entry, but one for all that are more than `depth` deep in the same folder.
fn lines(entries: &[&Entry], depth: usize) -> Vec<String> {
    let start = |entry: &Entry| entry.place.iter().take(depth).collect::<PathBuf>();
    let groups = entries.chunk_by(|a, b| a.place.iter().take(depth).eq(b.place.iter().take(depth)));
    let lines = groups.map(|group| match group {
        [Entry { place, kind }] => match kind {
            Kind::File => shown(place),
            Kind::EmptyFolder => shown(place) + "/",
            Kind::Symlink => shown(place) + " (symlink)",
            Kind::Special => shown(place) + " (not a regular file)",
        },
        _ => format!("{}/ ({} files)", shown(&start(group[0])), group.len()),
    });
    lines.collect()
}
