//! The tasks, and how a change is graded.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use handloop_eval::{Case, Grade};
use serde::Deserialize;

#[derive(Deserialize)]
struct File {
    task: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    project: String,
    name: String,
    prompt: String,
    #[serde(default)]
    facts: Vec<String>,
    change: Option<Change>,
    #[serde(default)]
    held_out: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    path: PathBuf,
    old: Option<String>,
    new: String,
}

/// The tasks in `path`, whose projects are in the folder `projects` beside it.
pub fn load(path: &Path, with_held_out: bool) -> anyhow::Result<Vec<Case>> {
    let tasks = toml::from_str::<File>(&fs::read_to_string(path)?)?.task;
    let wanted = tasks.into_iter().filter(|task| with_held_out || !task.held_out);
    wanted.map(|task| case(task, &path.with_file_name("projects"))).collect()
}

fn case(task: Task, projects: &Path) -> anyhow::Result<Case> {
    let project = projects.join(&task.project);
    let name = format!("{}/{}", task.project, task.name);
    let case = Case::new(&name, task.prompt).with_corpus(&project).with_facts(task.facts);
    let Some(Change { path, old, new }) = task.change else { return Ok(case) };

    let mut wanted = contents(&project)?;
    let file = wanted.entry(path).or_default();
    *file = match old {
        Some(old) if file.matches(&old).count() == 1 => file.replace(&old, &new),
        Some(_) => anyhow::bail!("in {name}, `old` must be in the file exactly once"),
        None => new,
    };
    Ok(case.with_grader(move |_, root| match contents(root) {
        Ok(found) if found == wanted => Grade::Success,
        _ => Grade::Failure,
    }))
}

/// Each file's text, without the blank space at its end.
fn contents(root: &Path) -> anyhow::Result<BTreeMap<PathBuf, String>> {
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(root) {
        let path = entry?.into_path();
        if path.is_file() {
            let text = fs::read_to_string(&path)?.trim_end().into();
            files.insert(path.strip_prefix(root)?.into(), text);
        }
    }
    Ok(files)
}
