//! A repository's `config`, which can hold credentials and can name programs for git to run.

use std::{
    fs::{self, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use rustix::io::Errno;

const MAX_BYTES: u64 = 1 << 20;

/// Git needs these to work without a network. Other sections are where tools keep their tokens.
const SHOWN_SECTIONS: &str = "branch commit core diff extensions feature filter gc index init \
    maintenance merge pack pull push rebase remote sparse status submodule user";
/// These are command lines for signing in.
const UNSHOWN_KEYS: [&str; 2] = ["askpass", "sshcommand"];

/// What `git init` sets, and who commits.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates \
    core.symlinks core.ignorecase core.precomposeunicode core.autocrlf core.eol \
    extensions.objectformat extensions.refstorage user.name user.email";

/// A line, and the name of the section that it is in.
#[derive(PartialEq)]
struct Line<'a> {
    section: &'a str,
    text: &'a str,
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    // A pipe would never end.
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let mut bytes = Vec::new();
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The settings as commands see them.
pub(crate) fn shown(settings: &str) -> String {
    let mut shown = String::new();
    for line in lines(settings) {
        let is_comment = line.text.trim_start().starts_with(['#', ';']);
        let is_needed = is_among(line.section, SHOWN_SECTIONS.split(' '));
        if is_needed && !is_comment && !is_among(line.key(), UNSHOWN_KEYS) {
            shown.extend(line.text.split_inclusive([' ', '\t']).map(without_credentials));
            shown.push('\n');
        }
    }
    shown
}

/// Puts `proposal` in the place of the settings, if they differ only in harmless ways.
pub(crate) fn replace(settings: &Path, proposal: &Path) -> io::Result<()> {
    let new = read(proposal)?;
    let old = match read(settings) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => String::new(),
        old => old?,
    };
    // After a backslash, a harmless line would be a part of the one before it.
    if weighty(&old) != weighty(&new) || new.lines().any(|line| line.ends_with('\\')) {
        return Err(Errno::ACCESS.into());
    }
    // The command may still have the proposal open, so what was checked goes into a new file.
    let mut checked = tempfile::NamedTempFile::new_in(settings.parent().unwrap_or(settings))?;
    checked.write_all(new.as_bytes())?;
    checked.as_file().set_permissions(fs::metadata(proposal)?.permissions())?;
    checked.persist(settings)?;
    fs::remove_file(proposal)
}

/// The lines that a command must leave as they are.
fn weighty(settings: &str) -> Vec<Line<'_>> {
    lines(settings).filter(|line| !line.is_harmless()).collect()
}

fn lines(settings: &str) -> impl Iterator<Item = Line<'_>> {
    let mut section = "";
    settings.trim_start_matches('\u{feff}').lines().map(move |text| {
        if let Some(header) = text.trim_start().strip_prefix('[') {
            section = header.split([' ', '\t', '.', ']']).next().unwrap_or_default();
        }
        Line { section, text }
    })
}

impl Line<'_> {
    fn key(&self) -> &str {
        self.text.split('=').next().unwrap_or_default().trim()
    }

    fn is_harmless(&self) -> bool {
        let text = self.text.trim_matches([' ', '\t']);
        if text.is_empty() || ["[core]", "[extensions]", "[user]"].contains(&text) {
            return true;
        }
        let name = format!("{}.{}", self.section, self.key());
        is_among(&name, HARMLESS.split(' ')) && !text.contains(char::is_control)
    }
}

/// The word without the user, password and query of an address.
fn without_credentials(word: &str) -> String {
    let Some((start, address)) = word.split_once("://") else {
        // A proxy's address needs no scheme.
        return match word.rsplit_once('@') {
            Some((user, host)) if user.contains(':') => match user.split_once('=') {
                Some((key, _)) => format!("{key}={host}"),
                None => host.into(),
            },
            _ => word.into(),
        };
    };
    let address = address.rsplit('@').next().unwrap_or_default();
    match address.split_once('?') {
        Some((address, query)) => {
            format!("{start}://{address}{}", query.trim_start_matches(|c| c != '"'))
        }
        None => format!("{start}://{address}"),
    }
}

fn is_among<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> bool {
    names.into_iter().any(|known| known.eq_ignore_ascii_case(name))
}
