use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use handloop::{AnyTool, Context, Effect, ToolArgs, ToolError, ToolOutput, WithContext, tool_fn};

use crate::{list, read, root::Root, search};

/// Kept from the tools unless the host says otherwise, in `.gitignore` syntax.
const HIDDEN: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    ".jj",
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    "!.env.example",
    "!.env.sample",
    "!.env.template",
    ".ssh",
    ".gnupg",
    ".aws",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];

/// A folder that tools can reach, and the tools for it. A clone is the same workspace.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub(crate) root: Arc<Root>,
}

/// Sets up a [`Workspace`]. Start with [`Workspace::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct WorkspaceBuilder {
    root: PathBuf,
    patterns: Vec<String>,
    paths: Vec<PathBuf>,
}

impl Workspace {
    /// Opens a folder, with version control's own files and common secrets such as `.env` hidden.
    ///
    /// # Errors
    /// If it is not a folder that can be opened.
    pub fn open(root: impl AsRef<Path>) -> io::Result<Self> {
        Self::builder(root).open()
    }

    /// Starts to set up a workspace that hides more, or less.
    pub fn builder(root: impl AsRef<Path>) -> WorkspaceBuilder {
        let patterns = HIDDEN.iter().map(ToString::to_string).collect();
        WorkspaceBuilder { root: root.as_ref().into(), patterns, paths: Vec::new() }
    }

    /// The folder's real, absolute path.
    pub fn path(&self) -> &Path {
        &self.root.path
    }

    /// `search_files`, `read_file` and `list_files`.
    pub fn reading_tools(&self) -> Vec<AnyTool> {
        // Small models reach for the first tool, and a search is the likeliest to help.
        vec![self.search_files(), self.read_file(), self.list_files()]
    }

    /// The tool `list_files(directory?, glob?)`.
    pub fn list_files(&self) -> AnyTool {
        self.tool("list_files", list::DESCRIPTION, list::run).with_effect(Effect::Read)
    }

    /// The tool `search_files(pattern, path?, glob?)`.
    pub fn search_files(&self) -> AnyTool {
        self.tool("search_files", search::DESCRIPTION, search::run).with_effect(Effect::Read)
    }

    /// The tool `read_file(path, offset?, limit?)`.
    pub fn read_file(&self) -> AnyTool {
        self.tool("read_file", read::DESCRIPTION, read::run).with_effect(Effect::Read)
    }

    /// File I/O blocks, so each call runs on a thread of its own and checks for a cancel.
    fn tool<A: ToolArgs>(
        &self,
        name: &str,
        description: &str,
        run: fn(&Root, A, &Context) -> Result<ToolOutput, ToolError>,
    ) -> AnyTool {
        let root = self.root.clone();
        tool_fn(name, description, move |WithContext(args, context)| {
            let root = root.clone();
            async move { tokio::task::spawn_blocking(move || run(&root, args, &context)).await? }
        })
    }
}

impl WorkspaceBuilder {
    /// Hides what matches a pattern in `.gitignore` syntax, in any letter case. Unlike an ignored
    /// file, a hidden one is refused even when it is named, or reached through a symlink.
    pub fn hide(mut self, pattern: impl Into<String>) -> Self {
        self.patterns.push(pattern.into());
        self
    }

    /// Hides one file or folder, which need not exist yet. The path is as your program would open
    /// it, not relative to the root. One outside the root is out of reach anyway.
    pub fn hide_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Shows what matches a pattern, although a default or an earlier pattern hides it.
    pub fn reveal(self, pattern: &str) -> Self {
        self.hide(format!("!{pattern}"))
    }

    /// Opens the folder.
    ///
    /// # Errors
    /// If it is not a folder that can be opened, or a pattern is malformed.
    pub fn open(self) -> io::Result<Workspace> {
        Ok(Workspace { root: Arc::new(Root::open(&self.root, &self.patterns, &self.paths)?) })
    }
}
