//! What the output of a failed test says about the project.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use handloop_text::has_extension;

use crate::{
    kinds,
    root::{Root, shown},
};

/// The most places that a summary lists.
const LISTED: usize = 30;
/// A summary ends with this many of the output's last lines, which count the failures.
const LAST_LINES: usize = 4;
/// Some runners say what went wrong before they say where, and some after.
const LINES_AFTER: usize = 4;
const LINE_BYTES: usize = 160;

/// The output of a failed test or build, with the places in the project that it names.
/// [`Workspace::read_failure`](crate::Workspace::read_failure) gives one.
#[derive(Clone, Debug)]
pub struct Failure {
    output: String,
    pub(super) sites: Vec<Site>,
}

/// A line of the project that the output names.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub(super) place: PathBuf,
    /// Counted from 0.
    pub(super) line: usize,
    pub(super) is_test: bool,
    /// The output's first line that names it.
    pub(super) named_at: usize,
}

impl Failure {
    pub(crate) fn read(root: &Root, files: &[PathBuf], output: &str) -> Self {
        let output = without_root(output, &root.path);
        let mut by_name = HashMap::<&OsStr, Vec<&Path>>::new();
        for place in files.iter().filter(|place| !kinds::is_built(place)) {
            by_name.entry(place.file_name().unwrap_or_default()).or_default().push(place);
        }
        let (mut sites, mut known, mut is_warning) = (Vec::new(), BTreeSet::new(), false);
        let mut inline_tests = HashMap::new();
        for (named_at, line) in output.lines().enumerate() {
            // A compiler's warning lasts until a blank line, and is not why the test failed.
            is_warning = line.starts_with("warning") || is_warning && !line.trim().is_empty();
            for (written, number) in mentions(line).into_iter().filter(|_| !is_warning) {
                let Some(place) = file_meant(written, &by_name) else { continue };
                let Some(line) = number.checked_sub(1).filter(|line| known.insert((place, *line)))
                else {
                    continue;
                };
                let inline = inline_tests.entry(place).or_insert_with(|| {
                    let source = root.read_source(place)?;
                    kinds::inline_tests(&source.lines().collect::<Vec<_>>())
                });
                let is_test = kinds::is_test(place)
                    || inline.as_ref().is_some_and(|tests| tests.contains(&line));
                sites.push(Site { place: place.into(), line, is_test, named_at });
            }
        }
        Self { output, sites }
    }

    /// The lines of tests that it names, as `path:number`. With fewer failures there are fewer of them.
    pub fn tests(&self) -> BTreeSet<String> {
        let tests = self.sites.iter().filter(|site| site.is_test);
        tests.map(|site| format!("{}:{}", shown(&site.place), site.line + 1)).collect()
    }

    /// The output in about `bytes`: its first failure, the other places that it names, and its end.
    /// A plain cut would keep the tests that passed, and lose the one in the middle that did not.
    pub fn summary(&self, bytes: usize) -> String {
        if self.output.len() <= bytes {
            return self.output.clone();
        }
        let lines: Vec<_> = self.output.lines().collect();
        let cut = |line: &str| {
            format!("{}\n", &line[..line.floor_char_boundary(LINE_BYTES.max(bytes / 10))])
        };
        let has_text = |at: &usize| lines[*at].contains(char::is_alphanumeric);
        let last: Vec<_> = (0..lines.len()).rev().filter(has_text).take(LAST_LINES).collect();
        let ending: String = last.iter().rev().map(|at| cut(lines[*at])).collect();
        let places = self.list_of_places();

        let body = 0..last.last().copied().unwrap_or_default();
        let anchor = self.sites.first().map_or(body.end, |site| site.named_at);
        let cost = |at: &usize| match at.checked_sub(anchor) {
            Some(after) if after <= LINES_AFTER => 0,
            Some(after) => after * 2,
            None => anchor - at,
        };
        let mut nearest: Vec<_> = body.filter(has_text).collect();
        nearest.sort_by_key(cost);
        // A library's frames say little, and so do lines that differ only in a count.
        let mut shapes = BTreeSet::new();
        nearest.retain(|at| {
            let is_foreign =
                mentions(lines[*at]).iter().any(|(path, _)| Path::new(path).has_root());
            let is_near = at.abs_diff(anchor) <= LINES_AFTER;
            !is_foreign && (shapes.insert(lines[*at].replace(char::is_numeric, "")) || is_near)
        });
        let mut room = bytes.saturating_sub(ending.len() + places.len()).max(bytes / 2);
        let mut kept = BTreeSet::new();
        for at in nearest {
            let Some(left) = room.checked_sub(cut(lines[at]).len()) else { break };
            room = left;
            kept.insert(at);
        }
        let excerpt: String = kept.iter().map(|at| cut(lines[*at])).collect();
        let omitted = lines.len() - kept.len() - last.len();
        format!("{excerpt}[{omitted} lines are left out.{places}]\n{}", ending.trim_end())
    }

    /// Those of a long list are taken from all through it.
    fn list_of_places(&self) -> String {
        let (mut tests, code): (Vec<_>, Vec<_>) = self.sites.iter().partition(|site| site.is_test);
        let every = tests.len().div_ceil(LISTED).max(1);
        tests = tests.into_iter().step_by(every).collect();
        let (mut list, mut file) = (String::new(), None);
        for site in code.into_iter().take(LISTED / 2).chain(tests) {
            if file.replace(&site.place) == Some(&site.place) {
                list += &format!(",{}", site.line + 1);
            } else {
                list += &format!(" {}:{}", shown(&site.place), site.line + 1);
            }
        }
        if list.is_empty() { list } else { format!(" The output names{list}") }
    }
}

/// Makes the paths relative. On Windows programs print either separator, or both in one path.
fn without_root(output: &str, root: &Path) -> String {
    let native = root.display().to_string();
    let forward = native.replace(MAIN_SEPARATOR, "/");
    let address = format!("file:///{}/", forward.trim_start_matches('/'));
    let prefixes =
        [address, format!("{native}{MAIN_SEPARATOR}"), format!("{native}/"), format!("{forward}/")];
    let (mut relative, mut rest) = (String::new(), output);
    while !rest.is_empty() {
        // Only a path's start can be the root, since `/app/src/app/page.tsx` has that name twice.
        rest = prefixes.iter().find_map(|prefix| rest.strip_prefix(prefix)).unwrap_or(rest);
        let word = rest.split_inclusive(is_between_paths).next().unwrap_or_default();
        relative.push_str(word);
        rest = &rest[word.len()..];
    }
    relative
}

fn is_between_paths(c: char) -> bool {
    c.is_whitespace() || "()[]<>'\"`:,=".contains(c)
}

/// Reads `path:3`, `path:3,7`, `path(3,1)` and `"path", line 3`.
fn mentions(line: &str) -> Vec<(&str, usize)> {
    if let Some((before, after)) = line.split_once("\", line ") {
        let path = before.rsplit('"').next().unwrap_or_default();
        return Vec::from_iter(number(after).map(|(number, _)| (path, number)));
    }
    let (mut found, mut start) = (Vec::new(), 0);
    for (at, mark) in line.match_indices(is_between_paths) {
        let path = &line[start..at];
        start = at + mark.len();
        let mut rest = &line[start..];
        while matches!(mark, ":" | "(")
            && has_extension(path)
            && let Some((number, after)) = number(rest)
        {
            found.push((path, number));
            let Some(next) = after.strip_prefix(',').filter(|_| mark == ":") else { break };
            rest = next;
        }
    }
    found
}

fn number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// Some runners leave out the folders at a path's start, or give only the file's name.
fn file_meant<'a>(written: &str, by_name: &HashMap<&OsStr, Vec<&'a Path>>) -> Option<&'a Path> {
    let written =
        PathBuf::from(written.replace('\\', "/").trim_start_matches("//").trim_start_matches("./"));
    let namesakes = by_name.get(written.file_name()?)?.iter().copied();
    namesakes.filter(|place| place.ends_with(&written)).min_by_key(|place| place.as_os_str().len())
}
