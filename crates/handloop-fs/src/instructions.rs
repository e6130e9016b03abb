//! A project's own instructions for agents.

use std::{
    io::{self, Read},
    path::Path,
};

use handloop_hidden::Hidden;

use crate::{
    ignores,
    root::{Root, shown},
    text,
};

/// In order of preference.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const CUT: &str = "\n[The rest of this file was left out for lack of room.]";

/// `hidden` keeps a symlink under one of the names from leading to a secret.
pub(crate) fn load(root: &Root, hidden: &Hidden, budget: usize) -> io::Result<String> {
    let folders = ignores::from_repository_top(&root.path);
    let top = Root::open(folders.first().unwrap_or(&root.path.as_path()), hidden)?;
    let (mut sections, mut room) = (Vec::new(), budget);
    // The nearest file matters most, so it gets its room first.
    for folder in folders.into_iter().rev() {
        let Some((name, text)) = read(root, &top, folder, budget)? else { continue };
        let mut section =
            format!("Instructions from {name}:\n{}", text.trim().replace("\r\n", "\n"));
        if section.len() > room {
            let Some(kept) = room.checked_sub(CUT.len()) else { break };
            section.truncate(section.floor_char_boundary(kept));
            section += CUT;
        }
        room = room.saturating_sub(section.len() + 2);
        sections.push(section);
    }
    sections.reverse();
    Ok(sections.join("\n\n"))
}

fn read(
    root: &Root,
    top: &Root,
    folder: &Path,
    budget: usize,
) -> io::Result<Option<(String, String)>> {
    let mut present: Vec<_> = folder.read_dir()?.flatten().map(|entry| entry.file_name()).collect();
    // Upper case sorts first, so of two spellings the usual one wins.
    present.sort();
    let spellings = |wanted| present.iter().filter(move |name| name.eq_ignore_ascii_case(wanted));
    for name in NAMES.iter().flat_map(spellings) {
        let path = folder.join(name);
        let relative = path.strip_prefix(&top.path).unwrap_or(&path);
        let Some(place) = top.resolve(relative).ok().filter(|place| top.dir.is_file(place)) else {
            continue;
        };
        if top
            .path
            .join(&place)
            .strip_prefix(&root.path)
            .is_ok_and(|inside| root.hides_any_part_of(inside))
        {
            continue;
        }
        let failed = |why: io::Error| {
            io::Error::new(why.kind(), format!("cannot read {}: {why}", path.display()))
        };
        // More than any encoding needs to fill the budget.
        let most_bytes = (budget as u64).saturating_mul(4).saturating_add(64);
        let (file, _) = top.open_file(&place).map_err(failed)?;
        let Some(text) = text::read_all(file.take(most_bytes)).map_err(failed)? else {
            return Err(failed(io::Error::other("it is not text")));
        };
        if !text.trim().is_empty() {
            return Ok(Some((shown(relative), text)));
        }
    }
    Ok(None)
}
