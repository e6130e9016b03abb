//! A few lines, in the place of those that they resemble or that the answer quotes.

use strsim::sorensen_dice;

use super::replacement::{File, Replacement, clearly_best, is_code, is_ellipsis};
use crate::outline::{self, indentation};

/// Loose lines are taken for the correction of others only if they are this much alike.
const LEAST_LIKENESS: f64 = 0.6;
/// Added to the likeness of lines that have the number which the answer gives.
const SAME_NUMBER: f64 = 0.25;
/// Comparing more loose lines than this would be felt.
const MOST_LOOSE_LINES: usize = 200;

/// Lines in the place of as many shown ones that they resemble.
pub(super) fn loose_lines(
    files: &[File<'_>],
    written: &[&str],
    first_number: Option<usize>,
) -> Option<Replacement> {
    let new: Vec<_> = written.iter().copied().filter(|line| is_code(line)).collect();
    if new.is_empty()
        || new.len() > MOST_LOOSE_LINES
        || written.iter().any(|line| is_ellipsis(line))
    {
        return None;
    }
    let mut places = Vec::new();
    for (at, file) in files.iter().enumerate() {
        let is_doc = outline::in_docstrings(&file.lines);
        let code =
            (0..file.lines.len()).filter(|line| is_code(file.lines[*line]) && !is_doc[*line]);
        for old in code.collect::<Vec<_>>().windows(new.len()) {
            if old.iter().all(|line| file.is_open[*line]) {
                let likeness = |(old, new): (&usize, &&str)| sorensen_dice(file.lines[*old], new);
                let total: f64 = old.iter().zip(&new).map(likeness).sum();
                let bonus = if first_number == Some(old[0] + 1) { SAME_NUMBER } else { 0.0 };
                places.push((total / new.len() as f64 + bonus, (at, old.to_vec())));
            }
        }
    }
    places.retain(|(likeness, _)| *likeness >= LEAST_LIKENESS);
    let (file, old) = clearly_best(places)?;
    let (lines, first, last) = (&files[file].lines, *old.first()?, *old.last()?);
    let mut replaced: Vec<_> = lines[first..=last].iter().map(|line| line.to_string()).collect();
    for (at, new) in old.into_iter().zip(new) {
        replaced[at - first] = format!("{}{}", &lines[at][..indentation(lines[at])], new.trim());
    }
    Some(Replacement { file, old: first..last + 1, new: replaced })
}

/// Reads an answer with a line `Old: …` and a line `New: …`. The old text must be on one shown line
/// only, or have its number before it.
pub(super) fn old_and_new(files: &[File<'_>], answer: &str) -> Option<Replacement> {
    let after = |label: &str| answer.lines().find_map(|line| line.strip_prefix(label));
    let old = after("Old:")?;
    let numbered = old.split_once(": `").and_then(|(number, _)| number.trim().parse().ok());
    let old = if numbered.is_some() { old.split_once(':')?.1 } else { old };
    let new = after("New:")?;
    // A quotation that is still open at the end of its line goes on.
    let is_open = new.trim().starts_with('`') && new.matches('`').count() == 1;
    let new = if is_open { answer.split_once("\nNew:")?.1 } else { new };
    let (old, new) = (unquoted(old)?, unquoted(new)?);
    let mut places = Vec::new();
    for (file, shown) in files.iter().enumerate() {
        for (at, line) in shown.lines.iter().enumerate() {
            if shown.is_open[at] && line.contains(old) {
                // A whole line is likelier to be meant than a part of a longer one.
                let fit = f64::from(line.trim() == old) + f64::from(numbered == Some(at + 1));
                places.push((fit, (file, at)));
            }
        }
    }
    let (file, at) = clearly_best(places)?;
    let line = files[file].lines[at];
    let new = new.replace('\n', &format!("\n{}", &line[..indentation(line)]));
    let new = line.replacen(old, &new, 1).lines().map(String::from).collect();
    Some(Replacement { file, old: at..at + 1, new })
}

fn unquoted(text: &str) -> Option<&str> {
    let quoted = text.trim().strip_prefix('`').and_then(|rest| rest.rsplit_once('`'));
    Some(quoted.map_or(text, |(code, _)| code).trim()).filter(|code| !code.is_empty())
}
