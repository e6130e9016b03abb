//! `search_files`.

mod closest;
mod likeliest;
mod matches;
mod pattern;
mod scan;

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use grep_regex::RegexMatcher;
use handloop::{CallContext, JsonSchema, ToolError, ToolOutput, schemars};
use serde::Deserialize;

use crate::{
    filter::Filter,
    given::Extra,
    nearest,
    page::{Page, count, excerpt},
    root::{Miss, Root, shown},
    walk::{self, Kind},
    words::words,
};
use matches::Matches;

pub(crate) const DESCRIPTION: &str = "Searches inside all the project's files and returns the \
    matching lines, as path:line: text. Use it first, for any question about the project and to \
    find what to change. It cannot match across lines, or find files by name.";

const MAX_PATTERN_BYTES: usize = 4096;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The keywords to look for, or a regex.
    #[schemars(length(min = 1))]
    pattern: String,
    /// Optional file or folder to search in.
    path: Option<String>,
    /// Optional filter on file names.
    glob: Option<String>,
}

pub(crate) fn run(root: &Root, args: Args, context: &CallContext) -> Result<ToolOutput, ToolError> {
    if args.pattern.len() > MAX_PATTERN_BYTES {
        return Err(ToolError::new(format!(
            "The pattern is over {MAX_PATTERN_BYTES} bytes. Search for one distinctive part of it."
        )));
    }
    let filter = Filter::new(args.glob.as_deref())?;
    let mut page = Page::new(context);
    let written = args.path.unwrap_or_default();
    let located = root.locate(&written);
    match &located {
        Ok(_) => {}
        // A wrong path is an error, but the search that was meant need not cost another step.
        Err(miss @ (Miss::Absent | Miss::Outside)) => {
            page.add(nearest::refusal(root, &written, miss, context).message());
            page.add("The whole project was searched instead.");
        }
        Err(miss) => return Err(nearest::refusal(root, &written, miss, context)),
    }
    let search = Search {
        root,
        context,
        pattern: &args.pattern,
        matcher: pattern::matcher(&args.pattern, &mut page),
    };
    search.report(located.as_deref().unwrap_or(Path::new("")), filter.as_ref(), &mut page);
    let text = page.into_text();
    if located.is_ok() { Ok(text.into()) } else { Err(ToolError::new(text)) }
}

/// The place that `written` names, or else an error with the nearest paths and the lines that
/// share words with it or with `also`.
pub(crate) fn locate(
    root: &Root,
    written: &str,
    also: &str,
    context: &CallContext,
) -> Result<PathBuf, ToolError> {
    root.locate(written).map_err(|miss| {
        let mut page = Page::new(context);
        page.add(nearest::refusal(root, written, &miss, context).message());
        if matches!(miss, Miss::Absent | Miss::Outside) {
            mentions(root, &[written, also], &mut page, context);
        }
        ToolError::new(page.into_text())
    })
}

/// Shows a few lines with the words of names that no file has. A model that invents
/// `retry_limit.txt` is looking for the retry limit.
pub(crate) fn mentions(root: &Root, names: &[&str], page: &mut Page, context: &CallContext) {
    const SHOWN: usize = 4;
    if !root.given.allows(Extra::OtherLines, context) {
        return;
    }
    let pattern = names.iter().map(|name| stem(name)).collect::<Vec<_>>().join(" ");
    let search = Search { root, context, pattern: &pattern, matcher: None };
    let files = search.scope(Path::new(""), None).files;
    let (lines, _) = closest::lines(root, &files, &[], &pattern, context);
    let lines: Vec<_> = lines.iter().take(SHOWN).filter(|line| !page.has(line)).collect();
    if !lines.is_empty() && page.offer("These lines may be what you are looking for:") {
        page.offer_all(lines);
    }
}

/// A path's last part, without its extension.
fn stem(path: &str) -> String {
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let stem = last.rsplit_once('.').filter(|(stem, _)| !stem.is_empty());
    excerpt(stem.map_or(last, |(stem, _)| stem))
}

struct Search<'a> {
    root: &'a Root,
    context: &'a CallContext,
    pattern: &'a str,
    matcher: Option<RegexMatcher>,
}

/// The files that a search covers, and phrases for what it leaves out.
struct Scope {
    files: Vec<PathBuf>,
    skipped: Vec<String>,
}

impl Search<'_> {
    fn report(&self, place: &Path, filter: Option<&Filter>, page: &mut Page) {
        let mut scope = self.scope(place, filter);
        // Small models put the rest of their question in the glob.
        if scope.files.is_empty()
            && let Some(Filter { written, .. }) = filter
        {
            page.add(&format!("No file's name matches `{written}`, so other files were searched."));
            self.report(place, None, page);
            if words(&stem(written)).next().is_some() {
                mentions(self.root, &[written], page, self.context);
            }
            return;
        }
        let mut found = self.find(&scope, page);
        if !found.is_empty() {
            return found.write(page);
        }
        let is_whole = place.as_os_str().is_empty();
        let within = if is_whole { "the project".into() } else { format!("`{}`", shown(place)) };
        let named = filter.map(|filter| format!(" named `{}`", filter.written)).unwrap_or_default();
        let files = count(scope.files.len(), "file");
        page.add(&format!(
            "No line matches `{}` in {within} ({files}{named}).",
            excerpt(self.pattern)
        ));
        let skipped = [std::mem::take(&mut scope.skipped), found.skipped.phrases()].concat();

        if !is_whole || filter.is_some() {
            let mut everywhere = self.scope(Path::new(""), None);
            let elsewhere = self.find(&everywhere, page);
            if !elsewhere.is_empty() {
                page.add("But these lines in other files match:");
                return elsewhere.write(page);
            }
            // What was named may be ignored, and so not among the rest.
            scope.files.append(&mut everywhere.files);
            scope.files.sort_unstable();
            scope.files.dedup();
            found.near.extend(elsewhere.near);
            found.near.sort_unstable();
        }
        self.suggest(&scope.files, &found.near, page);
        page.add_unsearched(&skipped);
    }

    fn scope(&self, place: &Path, filter: Option<&Filter>) -> Scope {
        let mut tree = walk::tree(self.root, place, usize::MAX, self.context);
        tree.entries.retain(|entry| filter.is_none_or(|filter| filter.keeps(&entry.place)));
        let mut skipped = tree.skipped.phrases();
        for (kind, noun) in [(Kind::Symlink, "symlink"), (Kind::Special, "special file")] {
            let number = tree.entries.iter().filter(|entry| entry.kind == kind).count();
            if number > 0 {
                skipped.push(count(number, noun));
            }
        }
        let files = tree.entries.into_iter().filter(|entry| entry.kind == Kind::File);
        Scope { files: files.map(|entry| entry.place).collect(), skipped }
    }

    fn find(&self, scope: &Scope, page: &Page) -> Matches {
        let Some(matcher) = &self.matcher else { return Matches::default() };
        let loose = pattern::loosely(self.pattern);
        matches::find(self.root, &scope.files, matcher, loose.as_ref(), page.room(), self.context)
    }

    /// Shows what comes closest to a pattern that matches nothing.
    fn suggest(&self, files: &[PathBuf], near: &[PathBuf], page: &mut Page) {
        let (lines, looked_at) = closest::lines(self.root, files, near, self.pattern, self.context);
        if !lines.is_empty() {
            page.add("These are the closest lines, which may be what you are looking for:");
            page.offer_all(&lines);
        }
        if looked_at < files.len() {
            let some = count(looked_at, "file");
            page.offer(&format!("[Close lines were sought only in the likeliest {some}. Give a `path` to choose others.]"));
        }
        let name = self.pattern.replace(['\\', '*', '^', '$'], "").to_lowercase();
        let is_named = |file: &&PathBuf| {
            let path = file.to_string_lossy().to_lowercase();
            name.len() > 2 && path.replace(MAIN_SEPARATOR, "/").contains(&name)
        };
        let named: Vec<_> = files.iter().filter(is_named).take(8).map(|file| shown(file)).collect();
        if !named.is_empty() {
            page.offer(&format!("Files with that in their path: {}", named.join(", ")));
        } else if lines.is_empty() && looked_at == files.len() {
            let paths = nearest::paths(self.root, self.pattern, self.context);
            page.offer(&format!("No line shares a word with it either. Try another word. {paths}"));
        }
    }
}
