//! What a developer's programs need in a private home folder.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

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

/// Gives the private home the user's identity and ignore file. Without git there is nothing to do.
pub(crate) fn copy_git_settings(root: &Path, home: &Path) -> io::Result<()> {
    // An identity can depend on the repository, so git is asked there.
    let config = |arguments: &[&str]| {
        let mut git = Command::new("git");
        let output =
            git.arg("config").args(arguments).current_dir(root).stdin(Stdio::null()).output();
        output
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap_or_default()
    };
    let copy = home.join(".gitconfig");
    let settings = config(&["--global", "--includes", "--null", "--get-regexp", GIT_SETTINGS]);
    for (key, value) in settings.split('\0').filter_map(|setting| setting.split_once('\n')) {
        config(&["--file", &copy.to_string_lossy(), "--add", "--", key, value]);
    }

    let named = config(&["--global", "--includes", "--path", "--get", "core.excludesFile"]);
    let ignores = match named.trim_end() {
        "" => user_settings().join("git/ignore"),
        named => named.into(),
    };
    if ignores.is_file() {
        fs::create_dir_all(home.join(".config/git"))?;
        fs::copy(ignores, home.join(".config/git/ignore"))?;
    }
    Ok(())
}

fn user_settings() -> PathBuf {
    match env::var_os("XDG_CONFIG_HOME") {
        Some(folder) => folder.into(),
        None => env::home_dir().unwrap_or_default().join(".config"),
    }
}
