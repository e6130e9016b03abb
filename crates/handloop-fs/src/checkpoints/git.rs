//! A repository of our own beside the project. Git stores and compares, and never writes to the project.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use serde::{Deserialize, Serialize};

/// They override the project's, so that bytes are stored as they are and no filter is run.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding !diff\n";
/// The index that follows the project's files.
const PROJECT_INDEX: &str = "index";
const SCRATCH_INDEX: &str = "scratch-index";

#[derive(Debug)]
pub(super) struct Git {
    pub(super) folder: PathBuf,
    project: PathBuf,
}

/// One version of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Blob {
    mode: String,
    id: String,
}

/// Versions by their paths.
pub(super) type Files = BTreeMap<String, Blob>;

impl Blob {
    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn is_link(&self) -> bool {
        self.mode == "120000"
    }

    pub(super) fn is_executable(&self) -> bool {
        self.mode == "100755"
    }
}

impl Git {
    pub(super) fn open(folder: PathBuf, project: &Path) -> io::Result<Self> {
        let git = Self { folder, project: project.into() };
        git.run(PROJECT_INDEX, &["init", "--quiet", "--template="], &[])?;
        fs::create_dir_all(git.folder.join("info"))?;
        fs::write(git.folder.join("info/attributes"), ATTRIBUTES)?;
        Ok(git)
    }

    /// Every file as it was when it was last stored.
    pub(super) fn stored(&self) -> io::Result<Files> {
        let listing = self.run(PROJECT_INDEX, &["ls-files", "--stage", "-z"], &[])?;
        let listing = String::from_utf8_lossy(&listing);
        let entries = listing.split('\0').filter_map(|entry| {
            let (facts, path) = entry.split_once('\t')?;
            let mut facts = facts.split(' ').map(String::from);
            Some((path.into(), Blob { mode: facts.next()?, id: facts.next()? }))
        });
        Ok(entries.collect())
    }

    /// Stores some files as they are now, and forgets others.
    pub(super) fn store(&self, present: &[&str], absent: &[&str]) -> io::Result<()> {
        for (flag, paths) in [("--force-remove", absent), ("--remove", present)] {
            if !paths.is_empty() {
                let arguments = ["update-index", "--add", "--replace", flag, "-z", "--stdin"];
                self.run(PROJECT_INDEX, &arguments, (paths.join("\0") + "\0").as_bytes())?;
            }
        }
        Ok(())
    }

    pub(super) fn read(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        self.run(PROJECT_INDEX, &["cat-file", "blob", &blob.id], &[])
    }

    /// `current`, with what differs between `from` and `to` applied to it. `None` if the two overlap.
    pub(super) fn merge(&self, current: &Blob, from: &Blob, to: &Blob) -> io::Result<Option<Blob>> {
        if [current, from, to].iter().any(|blob| blob.is_link()) {
            return Ok(None);
        }
        let mut merging = self.command(SCRATCH_INDEX);
        merging.args(["merge-file", "--stdout", "--quiet"]);
        for (name, blob) in [("current", current), ("from", from), ("to", to)] {
            fs::write(self.folder.join(name), self.read(blob)?)?;
            merging.arg(self.folder.join(name));
        }
        let merged = merging.stdin(Stdio::null()).output()?;
        if !merged.status.success() {
            return Ok(None);
        }
        let id = self.run(SCRATCH_INDEX, &["hash-object", "-w", "--stdin"], &merged.stdout)?;
        let mode = if current.mode == from.mode { &to.mode } else { &current.mode };
        Ok(Some(Blob { mode: mode.clone(), id: String::from_utf8_lossy(&id).trim().into() }))
    }

    pub(super) fn diff(&self, old: &Files, new: &Files) -> io::Result<String> {
        let (old, new) = (self.tree(old)?, self.tree(new)?);
        let arguments = ["-c", "core.quotePath=false", "diff-tree", "--patch", &old, &new];
        Ok(crate::text::lenient(&self.run(SCRATCH_INDEX, &arguments, &[])?).into_owned())
    }

    fn tree(&self, files: &Files) -> io::Result<String> {
        let entry = |(path, blob): (&String, &Blob)| format!("{} {}\t{path}\0", blob.mode, blob.id);
        let entries: String = files.iter().map(entry).collect();
        self.run(SCRATCH_INDEX, &["read-tree", "--empty"], &[])?;
        self.run(SCRATCH_INDEX, &["update-index", "-z", "--index-info"], entries.as_bytes())?;
        Ok(String::from_utf8_lossy(&self.run(SCRATCH_INDEX, &["write-tree"], &[])?).trim().into())
    }

    /// Git, with none of the user's settings and nothing of the project's own repository.
    fn command(&self, index: &str) -> Command {
        let mut command = Command::new("git");
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") {
                command.env_remove(name);
            }
        }
        command
            // It starts elsewhere, so that a relative entry of `PATH` cannot find a `git` in the project.
            .current_dir(&self.folder)
            .arg("-C")
            .arg(&self.project)
            // On macOS and Windows, git would otherwise store a name in another form than it is given.
            .args(["-c", "core.ignoreCase=false", "-c", "core.precomposeUnicode=false"])
            // Without this, Git for Windows takes a file whose path is over 260 characters for deleted.
            .args(["-c", "core.longPaths=true"])
            .env("GIT_DIR", &self.folder)
            .env("GIT_WORK_TREE", &self.project)
            .env("GIT_INDEX_FILE", self.folder.join(index))
            .env("GIT_CONFIG_GLOBAL", self.folder.join("no-settings"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    fn run(&self, index: &str, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut command = self.command(index);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut git = command.spawn().map_err(|why| {
            io::Error::new(why.kind(), format!("checkpoints need git, which did not start: {why}"))
        })?;
        let stdin = git.stdin.take();
        let output = thread::scope(|scope| {
            // If git stops reading, its status says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            git.wait_with_output()
        })?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!("git failed: {}", complaint.trim())));
        }
        Ok(output.stdout)
    }
}
