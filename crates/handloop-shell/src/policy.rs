//! What a sandboxed command may not do with a file, in the folders that Landlock opens to it.

use std::{
    ffi::OsStr,
    fs::{self, FileType},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use handloop_hidden::{Hidden, Matcher};

pub(crate) struct Policy {
    /// The innermost first. The first that a path is in decides what is hidden there.
    areas: Vec<Area>,
    writable: Vec<PathBuf>,
    /// Git's own folders that have another name than `.git`.
    git_folders: Vec<PathBuf>,
    /// What git runs from outside its own folder.
    hooks: Vec<PathBuf>,
}

struct Area {
    folder: PathBuf,
    /// There is none for the system's files and the command's private ones.
    hidden: Option<Matcher>,
}

/// The places that a policy is made of. They need not be real paths, or exist.
pub(crate) struct Places<'a> {
    pub(crate) root: &'a Path,
    /// Further folders with the user's files.
    pub(crate) users: Vec<PathBuf>,
    /// Folders in which nothing is hidden. Programs need the certificates there.
    pub(crate) plain: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) git_folders: Vec<PathBuf>,
    pub(crate) hooks: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    File,
    Folder,
    Link,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guard {
    None,
    /// Git would run it, or obey it, outside the sandbox.
    ReadOnly,
    /// It is shown without credentials, and only harmless settings can change.
    GitSettings,
    Hidden,
}

impl Kind {
    pub(crate) fn of(found: FileType) -> Self {
        if found.is_dir() {
            Self::Folder
        } else if found.is_symlink() {
            Self::Link
        } else {
            Self::File
        }
    }
}

impl Policy {
    pub(crate) fn new(places: Places<'_>, hidden: &Hidden) -> io::Result<Self> {
        let Places { root, users, plain, writable, git_folders, hooks } = places;
        let in_root = hidden.under(root)?;
        // The root's patterns go on applying inside it, unless the host has named a hidden place.
        let is_apart = |folder: &PathBuf| match folder.strip_prefix(root) {
            Ok(inside) => in_root.hides(inside, folder.is_dir()),
            Err(_) => true,
        };
        let mut areas = Vec::new();
        for folder in real(users).filter(is_apart) {
            areas.push(Area { hidden: Some(hidden.under(&folder)?), folder });
        }
        areas.extend(real(plain).filter(is_apart).map(|folder| Area { folder, hidden: None }));
        areas.push(Area { folder: root.into(), hidden: Some(in_root) });
        areas.sort_by_key(|area| std::cmp::Reverse(area.folder.components().count()));
        Ok(Self { areas, writable: real(writable).collect(), git_folders, hooks })
    }

    /// The path must be absolute, with no symlink before its end.
    pub(crate) fn guard(&self, path: &Path, kind: Kind) -> Guard {
        let Some(area) = self.areas.iter().find(|area| path.starts_with(&area.folder)) else {
            return Guard::None;
        };
        let Some(hidden) = &area.hidden else {
            return if is_systems_secret(path) { Guard::Hidden } else { Guard::None };
        };
        let relative = path.strip_prefix(&area.folder).unwrap_or(path);
        let hides_git = hidden.hides(".git".as_ref(), true);
        if hides_git && let Some(git_folder) = self.git_folder_of(path) {
            let above = git_folder.parent().and_then(|above| above.strip_prefix(&area.folder).ok());
            if above.is_some_and(|above| hidden.hides(above, true)) {
                return Guard::Hidden;
            }
            return guard_in_git(path.strip_prefix(git_folder).unwrap_or(path), kind, hidden);
        }
        if hidden.hides(relative, kind == Kind::Folder) {
            return Guard::Hidden;
        }
        let leads_to_hook = |hook: &PathBuf| {
            path.starts_with(hook) || (kind == Kind::Link && hook.starts_with(path))
        };
        // With a `HEAD`, git takes any folder for a repository, and obeys the `config` in it.
        if hides_git && (path.ends_with("HEAD") || self.hooks.iter().any(leads_to_hook)) {
            return Guard::ReadOnly;
        }
        Guard::None
    }

    pub(crate) fn may_change(&self, path: &Path, kind: Kind) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
            && self.guard(path, kind) == Guard::None
    }

    /// Whether all that is at `from` would be guarded in the same way at `to`.
    pub(crate) fn may_move(&self, from: &Path, to: &Path) -> bool {
        let Ok(found) = fs::symlink_metadata(from) else { return false };
        let kind = Kind::of(found.file_type());
        if !self.may_change(from, kind) || !self.may_change(to, kind) {
            return false;
        }
        let mut folders = Vec::from_iter((kind == Kind::Folder).then(PathBuf::new));
        while let Some(folder) = folders.pop() {
            let Ok(entries) = fs::read_dir(from.join(&folder)) else { return false };
            for entry in entries {
                let Ok((name, found)) =
                    entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))
                else {
                    return false;
                };
                let (inside, kind) = (folder.join(name), Kind::of(found));
                if self.guard(&from.join(&inside), kind) != self.guard(&to.join(&inside), kind) {
                    return false;
                }
                if kind == Kind::Folder {
                    folders.push(inside);
                }
            }
        }
        true
    }

    /// The innermost of git's own folders that the path is in, or is.
    fn git_folder_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|above| {
            above.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
                || self.git_folders.iter().any(|folder| folder == above)
        })
    }
}

/// Commands can commit, and cannot leave anything that git would run later.
fn guard_in_git(inside: &Path, kind: Kind, hidden: &Matcher) -> Guard {
    let is = |part: &OsStr, name: &str| part.eq_ignore_ascii_case(name);
    let Some(name) = inside.file_name() else {
        // A file or a link in the place of the folder names another.
        return if kind == Kind::Folder { Guard::None } else { Guard::ReadOnly };
    };
    // `git init` makes such a link, to learn whether it can.
    let is_probe = inside == name && name.len() == 7 && name.as_encoded_bytes().starts_with(b"t");
    if kind == Kind::Link && !is_probe {
        return Guard::ReadOnly;
    }
    // A branch can have any name.
    if inside.starts_with("refs") || inside.starts_with("logs") {
        return Guard::None;
    }
    if hidden.hides(inside, kind == Kind::Folder) {
        return Guard::Hidden;
    }
    if kind == Kind::Folder {
        return Guard::None;
    }
    if is(name, "config") || is(name, "config.worktree") {
        return Guard::GitSettings;
    }
    let is_sample = inside.extension().is_some_and(|ending| ending == "sample");
    let is_hook = inside.iter().any(|part| is(part, "hooks")) && !is_sample;
    if is_hook || is(name, "commondir") { Guard::ReadOnly } else { Guard::None }
}

/// The superuser's commands could otherwise read passwords and the machine's keys.
fn is_systems_secret(path: &Path) -> bool {
    let is_private = |above: &Path| {
        fs::symlink_metadata(above).is_ok_and(|found| found.permissions().mode() & 0o005 == 0)
    };
    path.ancestors().take_while(|above| above.starts_with("/etc")).any(is_private)
}

fn real(paths: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok())
}
