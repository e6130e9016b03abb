//! What a developer's programs need in a private home folder.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use crate::git;

/// None of these names a program or holds a secret, as aliases, helpers and URLs can.
const GIT_SETTINGS: &str =
    r"^(user\.(name|email)|core\.(autocrlf|eol)|init\.defaultbranch|safe\.directory)$";

/// `top` is that of the repository around the root.
pub(crate) fn variables(home: &Path, top: Option<&Path>) -> Vec<(OsString, OsString)> {
    // Java takes neither folder from the usual variables, and writes its counters to /tmp.
    let java = format!("-Djava.io.tmpdir='{0}' -Duser.home='{0}' -XX:-UsePerfData", home.display());
    let mut variables = vec![("JAVA_TOOL_OPTIONS".into(), java.into())];
    // The workspace's own `target` holds programs that you will run outside the sandbox.
    if top.is_some() {
        variables.push(("CARGO_TARGET_DIR".into(), home.join("target").into()));
    }
    variables
}

/// Gives the private home the user's identity. It can depend on the repository, so git is asked there.
pub(crate) fn copy_git_settings(root: &Path, home: &Path) {
    let copy = home.join(".gitconfig");
    let settings =
        config(root, &["--global", "--includes", "--null", "--get-regexp", GIT_SETTINGS]);
    for (key, value) in settings.split('\0').filter_map(|setting| setting.split_once('\n')) {
        config(root, &["--file", &copy.to_string_lossy(), "--add", "--", key, value]);
    }
}

/// The user's global ignore file, if there is one.
pub(crate) fn global_ignores(root: &Path) -> Vec<u8> {
    let named = config(root, &["--global", "--includes", "--path", "--get", "core.excludesFile"]);
    let ignores = match named.trim_end() {
        "" => user_settings().join("git/ignore"),
        named => named.into(),
    };
    fs::read(ignores).unwrap_or_default()
}

fn config(root: &Path, arguments: &[&str]) -> String {
    String::from_utf8_lossy(&git::ask(root, &[&["config"], arguments].concat())).into_owned()
}

fn user_settings() -> PathBuf {
    match env::var_os("XDG_CONFIG_HOME") {
        Some(folder) => folder.into(),
        None => env::home_dir().unwrap_or_default().join(".config"),
    }
}
