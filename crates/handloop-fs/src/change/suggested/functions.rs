//! Whole functions, each in the place of its namesake.

use std::path::Path;

use strsim::sorensen_dice;

use super::replacement::{File, Replacement, clearly_best, is_ellipsis};
use crate::{
    definitions::{self, Definition, Kind},
    outline::{self, Role, indentation},
};

/// Each written function in the place of its namesake. `None` if that is unclear, or would lose code.
pub(super) fn whole_definitions(files: &[File<'_>], written: &[&str]) -> Option<Vec<Replacement>> {
    let definitions = definitions::of(Path::new("exports"), written);
    let is_whole_function = |new: &&Definition<'_>| {
        let is_outermost = new.parent.is_none_or(|parent| definitions[parent].kind == Kind::Type);
        new.kind == Kind::Function && new.lines.len() > 1 && is_outermost
    };
    let (mut replacements, mut helpers) = (Vec::<Replacement>::new(), Vec::new());
    for new in definitions.iter().filter(is_whole_function) {
        let (new_lines, mut namesakes, mut exists) =
            (&written[new.lines.clone()], Vec::new(), false);
        for (at, file) in files.iter().enumerate() {
            for old in file.definitions.iter().filter(|old| old.kind == Kind::Function) {
                let old_lines = &file.lines[old.lines.clone()];
                if old.name == new.name || old_lines[0].trim() == new_lines[0].trim() {
                    exists = true;
                    if file.may_replace(old.lines.clone()) {
                        let likeness = sorensen_dice(&old_lines.concat(), &new_lines.concat());
                        namesakes.push((likeness, (at, old.lines.clone())));
                    }
                }
            }
        }
        if !exists && !new.name.starts_with("test") && new.name != "main" {
            helpers.push(new_lines);
        } else if !namesakes.is_empty() {
            let (file, old) = clearly_best(namesakes)?;
            let old_lines = &files[file].lines[old.clone()];
            if new_lines.iter().any(|line| is_ellipsis(line) && !old_lines.contains(line)) {
                return None;
            }
            let replacement = Replacement { file, old, new: fitted(old_lines, new_lines) };
            replacements.retain(|earlier| !earlier.overlaps(&replacement));
            replacements.push(replacement);
        }
    }
    let first = replacements.iter_mut().find(|replacement| replacement.changes_code(files))?;
    let (file, margin) =
        (&files[first.file], &files[first.file].lines[first.old.start..=first.old.start]);
    let mut additions = Vec::new();
    if indentation(margin[0]) == 0 {
        // A model that writes back a module under its own name imports what it has just defined.
        let is_own =
            |line: &str| definitions.iter().any(|new| line.ends_with(&format!(" {}", new.name)));
        let imports = written.iter().filter(|line| is_import(line) && !is_own(line));
        additions
            .extend(imports.filter(|line| !file.lines.contains(line)).map(|line| line.to_string()));
    }
    for helper in helpers {
        additions.extend(fitted(margin, helper).into_iter().chain([String::new()]));
    }
    // A decorator or an attribute must stay with its function.
    let is_attached =
        |line: &&&str| line.trim_start().starts_with('@') || outline::is_comment(line);
    if !additions.is_empty() {
        let above = &file.lines[..first.old.start];
        let attached = &above[above.len() - above.iter().rev().take_while(is_attached).count()..];
        additions.extend(attached.iter().map(|line| line.to_string()));
        first.old.start -= attached.len();
    }
    first.new.splice(0..0, additions);
    Some(replacements)
}

fn is_import(line: &str) -> bool {
    let is_code = !line.ends_with(['.', ':']) && (line.contains("import ") || line.ends_with(';'));
    outline::role(line) == Role::Import && is_code && indentation(line) == 0
}

/// The new lines at the indentation of the old, with the old docstring if they have none.
fn fitted(old: &[&str], new: &[&str]) -> Vec<String> {
    let margin = &old[0][..indentation(old[0])];
    let own_margin = &new[0][..indentation(new[0])];
    let moved = |line: &&str| match line.strip_prefix(own_margin) {
        Some(rest) if !rest.trim().is_empty() => format!("{margin}{rest}"),
        _ => line.trim_end().into(),
    };
    let mut lines: Vec<_> = new.iter().map(moved).collect();
    if let (Some(docstring), None) = (outline::docstring(old), outline::docstring(new))
        && let Some(body) = outline::python_body(new)
    {
        let mut kept: Vec<_> = old[docstring].iter().map(|line| line.to_string()).collect();
        kept[0] = format!("{}{}", &lines[body][..indentation(&lines[body])], kept[0].trim_start());
        lines.splice(body..body, kept);
    }
    lines
}
