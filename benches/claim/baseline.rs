//! The plain agent that handloop is compared with. Its tools have handloop's names, descriptions
//! and schemas, and do what most agents' file tools do: a bare result, or the system's error.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use globset::Glob;
use handloop::{AnyTool, LoopBuilder, ToolError, Value, tool_fn};
use regex::Regex;

type Output = Result<String, ToolError>;

/// Gives `builder` plain twins of `tools`, and turns off what the loop does for a sloppy model.
pub fn plain(builder: LoopBuilder, tools: &[AnyTool], root: &Path) -> LoopBuilder {
    let twin = |tool: &AnyTool| {
        let run = match tool.name() {
            "list_files" => list,
            "search_files" => search,
            "read_file" => read,
            "edit_file" => edit,
            "write_file" => write,
            other => panic!("`{other}` has no plain twin"),
        };
        let root = root.to_owned();
        let execute = move |args: Value| std::future::ready(run(&root, &args).map(Into::into));
        tool_fn(tool.name(), tool.definition().description(), execute)
            .with_schema(tool.definition().schema().clone())
            .with_options(tool.options().clone())
    };
    let builder = builder.tools(tools.iter().map(twin));
    builder.repair(false).rescue(false).last_step_answers(false).max_repeats(None)
}

fn list(root: &Path, args: &Value) -> Output {
    Ok(or_else(files(root, &args["directory"], &args["glob"])?, "No files."))
}

fn search(root: &Path, args: &Value) -> Output {
    let pattern = Regex::new(text(&args["pattern"]))?;
    let mut hits = Vec::new();
    for file in files(root, &args["path"], &args["glob"])? {
        for (line, number) in fs::read_to_string(root.join(&file))?.lines().zip(1..) {
            hits.extend(pattern.is_match(line).then(|| format!("{file}:{number}: {line}")));
        }
    }
    Ok(or_else(hits, "No matches."))
}

fn read(root: &Path, args: &Value) -> Output {
    let content = fs::read_to_string(inside(root, &args["path"])?)?;
    let number = |name: &str, default| args[name].as_u64().map_or(default, |it| it as usize);
    let lines = content.lines().zip(1..).skip(number("offset", 1) - 1).take(number("limit", 2000));
    Ok(or_else(lines.map(|(line, number)| format!("{number}: {line}")).collect(), "No lines."))
}

fn edit(root: &Path, args: &Value) -> Output {
    let path = inside(root, &args["path"])?;
    let mut content = fs::read_to_string(&path)?;
    for edit in args["edits"].as_array().into_iter().flatten() {
        let (old, new) = (text(&edit["old_text"]), text(&edit["new_text"]));
        content = match content.matches(old).count() {
            0 => return Err(ToolError::new("old_text not found.")),
            1 => content.replacen(old, new, 1),
            _ => return Err(ToolError::new("old_text is not unique.")),
        };
    }
    fs::write(path, content)?;
    Ok("File edited.".into())
}

fn write(root: &Path, args: &Value) -> Output {
    let path = inside(root, &args["path"])?;
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    fs::write(path, text(&args["content"]))?;
    Ok("File written.".into())
}

/// The files under a place that match a glob, sorted and relative to the root.
fn files(root: &Path, place: &Value, glob: &Value) -> Result<Vec<String>, ToolError> {
    let glob = Some(text(glob)).filter(|glob| !glob.is_empty()).unwrap_or("*");
    let glob = Glob::new(&format!("**/{glob}"))?.compile_matcher();
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(inside(root, place)?).sort_by_file_name() {
        // The error alone, since its path would give away where the project is.
        let entry =
            entry.map_err(|it| it.into_io_error().unwrap_or(io::ErrorKind::Other.into()))?;
        let file = entry.path().strip_prefix(root)?;
        if entry.file_type().is_file() && glob.is_match(file) {
            files.push(file.display().to_string());
        }
    }
    Ok(files)
}

/// The projects have no symlinks, so the path's text settles it.
fn inside(root: &Path, path: &Value) -> Result<PathBuf, ToolError> {
    let path = Path::new(text(path));
    match path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        true => Ok(root.join(path).components().collect()),
        false => Err(ToolError::new("The path is outside the project.")),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn or_else(lines: Vec<String>, nothing: &str) -> String {
    if lines.is_empty() { nothing.into() } else { lines.join("\n") }
}
