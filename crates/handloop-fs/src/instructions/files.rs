//! Which files of a folder are instructions, and what they import.

use std::{
    collections::HashSet,
    io::{self, Read},
    path::{Path, PathBuf},
    slice,
};

use handloop::Value;
use handloop_hidden::Hidden;

use super::markup::{self, Rule};
use crate::{
    ignores,
    root::{Miss, Root, or_dot, shown},
    text,
};

/// Each agent's files, and its folders of rules. The first get their room first.
const AGENTS: [&[&str]; 7] = [
    &["AGENTS.md"],
    &["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"],
    &["GEMINI.md", ".gemini/GEMINI.md"],
    &[".github/copilot-instructions.md", ".github/instructions"],
    &[".cursorrules", ".cursor/rules"],
    &[".windsurfrules", ".clinerules"],
    &[".kiro/steering", ".openhands/microagents/repo.md"],
];
/// Where this is, it is read in place of `AGENTS.md`.
const OVERRIDE: &str = "AGENTS.override.md";
/// How far imports and folders of rules go down.
const MOST_LEVELS: usize = 5;
const MOST_FILES: usize = 500;

pub(super) struct Section {
    pub(super) name: String,
    pub(super) text: String,
}

/// Reads instructions, and gives each file and each text once.
pub(super) struct Files<'a> {
    root: &'a Root,
    /// The repository, or else the root. Places are relative to it.
    top: Root,
    most_bytes: u64,
    places: HashSet<PathBuf>,
    texts: HashSet<String>,
    pub(super) problems: Vec<String>,
}

impl<'a> Files<'a> {
    pub(super) fn new(root: &'a Root, hidden: &Hidden, budget: usize) -> io::Result<Self> {
        let top = Root::open(ignores::from_repository_top(&root.path)[0], hidden)?;
        // More than any encoding needs to fill the budget.
        let most_bytes = (budget as u64).saturating_mul(4).saturating_add(4 << 10);
        let (places, texts, problems) = Default::default();
        Ok(Self { root, top, most_bytes, places, texts, problems })
    }

    /// The sections of each folder. A rule for certain files is among them if it is for one of `paths`.
    pub(super) fn of_folders(
        &mut self,
        folders: &[&Path],
        paths: &[PathBuf],
    ) -> io::Result<Vec<Vec<Section>>> {
        folders.iter().map(|folder| self.of_folder(folder, paths)).collect()
    }

    fn of_folder(&mut self, folder: &Path, paths: &[PathBuf]) -> io::Result<Vec<Section>> {
        let paths = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(folder).ok()));
        let folder = folder.strip_prefix(&self.top.path).unwrap_or(folder);
        let mut sections = Vec::new();
        for mut names in AGENTS {
            if names[0] == "AGENTS.md" && !self.spellings(folder, OVERRIDE).is_empty() {
                names = &[OVERRIDE];
            }
            for path in Vec::from_iter(names.iter().flat_map(|name| self.spellings(folder, name))) {
                for file in self.files_at(&path, 0) {
                    self.add(&file, Some(&paths), 0, &mut sections)?;
                }
            }
        }
        for name in self.named_for_gemini(folder) {
            for file in self.spellings(folder, name.trim_start_matches("./")) {
                self.add(&file, Some(&paths), 1, &mut sections)?;
            }
        }
        Ok(sections)
    }

    /// Its settings can name one more file, or several.
    fn named_for_gemini(&self, folder: &Path) -> Vec<String> {
        let text = self.read(&folder.join(".gemini/settings.json")).unwrap_or_default();
        let settings: Value = text.parse().unwrap_or_default();
        let named = settings.get("contextFileName").unwrap_or(&settings["context"]["fileName"]);
        let names = named.as_array().map_or(slice::from_ref(named), Vec::as_slice);
        names.iter().filter_map(Value::as_str).map(String::from).collect()
    }

    /// The entries that have this path, with their names in any letter case.
    fn spellings(&self, folder: &Path, wanted: &str) -> Vec<PathBuf> {
        let wanted = folder.join(wanted);
        let (Some(parent), Some(name)) = (wanted.parent(), wanted.file_name()) else {
            return Vec::new();
        };
        let mut entries = self.entries(parent);
        entries.retain(|entry| {
            entry.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name))
        });
        entries
    }

    fn entries(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.top.dir.read_dir(or_dot(folder)).into_iter().flatten().flatten();
        let mut entries = Vec::from_iter(entries.map(|entry| folder.join(entry.file_name())));
        entries.sort();
        entries
    }

    /// The file, or the Markdown files below the folder.
    fn files_at(&self, path: &Path, level: usize) -> Vec<PathBuf> {
        if !self.top.is_dir(path) {
            let is_markdown =
                path.extension().is_some_and(|ending| ending == "md" || ending == "mdc");
            // macOS keeps a file's attributes beside it on other systems' disks.
            let is_fork =
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
            return Vec::from_iter((level == 0 || is_markdown && !is_fork).then(|| path.into()));
        }
        let inner = self.entries(path).into_iter().filter(|_| level < MOST_LEVELS);
        inner.flat_map(|entry| self.files_at(&entry, level + 1)).collect()
    }

    /// Adds a file and what it imports. An imported file has no `paths`, and holds whatever it says of itself.
    fn add(
        &mut self,
        path: &Path,
        paths: Option<&[&Path]>,
        level: usize,
        sections: &mut Vec<Section>,
    ) -> io::Result<()> {
        let place = match self.resolve(path) {
            Ok(place) if self.places.contains(&place) => return Ok(()),
            Ok(_) if level > MOST_LEVELS || self.places.len() == MOST_FILES => {
                self.leave_out(
                    path,
                    &format!(
                        "the limits are {MOST_LEVELS} levels of imports and {MOST_FILES} files"
                    ),
                );
                return Ok(());
            }
            // The model can write these files, and must not reach through one what its tools cannot.
            Ok(place) if self.is_in_root(path) && !self.is_in_root(&place) => {
                self.leave_out(path, "it is outside the project");
                return Ok(());
            }
            Ok(place) => place,
            Err(why) => {
                self.leave_out(path, why);
                return Ok(());
            }
        };
        let text = match self.read(&place) {
            Ok(text) => text,
            Err(why)
                if level == 0
                    && path
                        .file_name()
                        .is_some_and(|name| name == "AGENTS.md" || name == "CLAUDE.md") =>
            {
                return Err(io::Error::new(
                    why.kind(),
                    format!("cannot read {}: {why}", shown(path)),
                ));
            }
            Err(why) => {
                self.leave_out(path, &why.to_string());
                return Ok(());
            }
        };
        let rule = Rule::of(&text, path);
        if paths.is_some_and(|paths| !rule.holds_for(paths)) {
            return Ok(());
        }
        self.places.insert(place.clone());
        let (text, folder) = (rule.body.trim(), place.parent().unwrap_or(&place));
        let imports = markup::imports(text);
        // Such a file only points to another, as does a symlink that Windows has checked out.
        let pointed_to = folder.join(text.trim_start_matches('@'));
        if !text.contains('\n') && self.resolve(&pointed_to).is_ok() {
            return self.add(&pointed_to, None, level + 1, sections);
        }
        if !text.is_empty() && self.texts.insert(text.into()) {
            sections.push(Section { name: shown(path), text: text.into() });
        }
        for written in imports {
            // A name after `@` is more often a person, a package or a decorator.
            if written.starts_with("~/") || written.starts_with('/') {
                self.leave_out(written.as_ref(), "it is outside the project");
            } else if written.ends_with(".md") || self.top.dir.is_file(folder.join(&written)) {
                self.add(&folder.join(written), None, level + 1, sections)?;
            }
        }
        Ok(())
    }

    fn is_in_root(&self, path: &Path) -> bool {
        self.top.path.join(path).starts_with(&self.root.path)
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf, &'static str> {
        const HIDDEN: &str = "it is hidden, since it may hold secrets";
        let place = self.top.resolve(path).map_err(|miss| match miss {
            Miss::Outside => "it is outside the project",
            Miss::Hidden => HIDDEN,
            Miss::Absent | Miss::Io(_) => "there is no such file",
        })?;
        let whole = self.top.path.join(&place);
        if whole
            .strip_prefix(&self.root.path)
            .is_ok_and(|inside| self.root.hides_any_part_of(inside))
        {
            return Err(HIDDEN);
        }
        if self.top.dir.is_file(&place) { Ok(place) } else { Err("it is not a file") }
    }

    fn read(&self, place: &Path) -> io::Result<String> {
        let (file, _) = self.top.open_file(place)?;
        let text = text::read_all(file.take(self.most_bytes))?;
        Ok(text.ok_or_else(|| io::Error::other("it is not text"))?.replace("\r\n", "\n"))
    }

    fn leave_out(&mut self, path: &Path, why: &str) {
        self.problems.push(format!("{:?} is left out: {why}", path.to_string_lossy()));
    }
}
