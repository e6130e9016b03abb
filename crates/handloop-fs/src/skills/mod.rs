//! Agent Skills: folders of instructions that a model reads when it needs them.

mod manifest;

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use handloop::{
    AnyTool, CallContext, Effect, JsonSchema, ToolError, ToolOutput, WithContext, schemars, tool_fn,
};
use handloop_hidden::Hidden;
use serde::Deserialize;

use crate::{
    page::Page,
    read,
    root::{Miss, Root, shown},
    text,
    walk::{self, Kind},
};
use manifest::Manifest;

const FILE: &str = "SKILL.md";
/// The YAML must end within this much of the file.
const HEAD_BYTES: u64 = 64 << 10;
const LISTED_FILES: usize = 30;

const DESCRIPTION: &str = "Returns a skill's instructions, or one of its other files. Use it before \
    a task that a skill's description fits. It cannot run a skill's scripts.";

/// [Agent Skills](https://agentskills.io). The model is told each one's name and description, and reads
/// the rest on demand. It can read nothing outside a skill's folder, and no common secret inside it.
///
/// ```
/// use handloop::{Loop, testing::ScriptedModel};
/// use handloop_fs::Skills;
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// std::fs::create_dir(folder.path().join("haiku"))?;
/// let text = "---\nname: haiku\ndescription: For writing a haiku.\n---\nCount 5, 7 and 5.";
/// std::fs::write(folder.path().join("haiku/SKILL.md"), text)?;
///
/// let skills = Skills::load([&folder]);
/// assert!(skills.problems().is_empty() && skills.instructions().ends_with("- haiku: For writing a haiku."));
/// let agent = Loop::builder(ScriptedModel::new()).instructions(skills.instructions()).tools(skills.tools());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Skills {
    by_name: BTreeMap<String, Arc<Skill>>,
    problems: Vec<String>,
}

#[derive(Debug)]
struct Skill {
    manifest: Manifest,
    root: Root,
    /// `SKILL.md`, as it is spelt there, and the line on which its body begins.
    file: PathBuf,
    body_line: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The skill's name.
    name: String,
    /// Optional: one of its other files.
    path: Option<String>,
    /// Optional: the first line to return.
    #[schemars(range(min = 1))]
    offset: Option<u64>,
}

impl Skills {
    /// Loads each folder that is a skill, or else the skills directly in it. Of two with one name, the
    /// first wins. What cannot be loaded is a [problem](Self::problems). It blocks briefly.
    pub fn load(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut skills = Self::default();
        for folder in folders {
            let folder = folder.as_ref();
            if let Err(why) = skills.add_all(folder) {
                skills.problems.push(format!("no skills can be read from {folder:?}: {why}"));
            }
        }
        skills
    }

    /// What was left out, and why.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Each skill's name and folder. A sandbox must let commands read a folder to run its scripts.
    pub fn folders(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.by_name.iter().map(|(name, skill)| (name.as_str(), skill.root.path.as_path()))
    }

    /// The names and descriptions, for the loop's instructions. Empty if there are no skills.
    pub fn instructions(&self) -> String {
        if self.by_name.is_empty() {
            return String::new();
        }
        let mut text = "When one of these skills fits the task, first call `read_skill` with its \
            name, and follow what it says."
            .to_owned();
        for (name, skill) in &self.by_name {
            text += &format!("\n- {name}: {}", skill.manifest.description);
        }
        text
    }

    /// The tool `read_skill(name, path?, offset?)`, unless there are no skills.
    pub fn tools(&self) -> Vec<AnyTool> {
        if self.by_name.is_empty() {
            return Vec::new();
        }
        let by_name = Arc::new(self.by_name.clone());
        let read = async move |WithContext(args, context): WithContext<Args>| {
            let skill = by_name.get(&args.name).cloned().ok_or("There is no such skill.")?;
            tokio::task::spawn_blocking(move || skill.read(args, &context)).await?
        };
        let tool = tool_fn("read_skill", DESCRIPTION, read);
        let mut schema = tool.definition().schema().clone();
        schema["properties"]["name"]["enum"] = self.by_name.keys().cloned().collect();
        vec![tool.with_schema(schema).with_effect(Effect::Read)]
    }

    fn add_all(&mut self, folder: &Path) -> io::Result<()> {
        if let Some(file) = skill_file(folder)? {
            self.add(folder, file);
            return Ok(());
        }
        for inner in sorted_entries(folder)?.iter().filter(|entry| entry.is_dir()) {
            match skill_file(inner) {
                Ok(Some(file)) => self.add(inner, file),
                Ok(None) => {}
                Err(why) => self.leave_out(inner, &why.to_string()),
            }
        }
        Ok(())
    }

    fn add(&mut self, folder: &Path, file: PathBuf) {
        let skill = match Skill::open(folder, file) {
            Ok(skill) if skill.manifest.disable_model_invocation => return,
            Ok(skill) => skill,
            Err(why) => return self.leave_out(folder, &why),
        };
        match self.by_name.get(&skill.manifest.name) {
            // One skill is often linked into the folders of several agents.
            Some(first) if first.root.path == skill.root.path => {}
            Some(first) => self.leave_out(folder, &format!("{:?} has its name", first.root.path)),
            None => {
                self.by_name.insert(skill.manifest.name.clone(), Arc::new(skill));
            }
        }
    }

    /// A problem can quote the file, and is likely to be printed.
    fn leave_out(&mut self, folder: &Path, why: &str) {
        let why = handloop_text::inert_line(why);
        self.problems.push(format!("the skill {folder:?} is left out: {why}"));
    }
}

impl Skill {
    fn open(folder: &Path, file: PathBuf) -> Result<Self, String> {
        let root = Root::open(folder, &Hidden::new()).map_err(|why| why.to_string())?;
        let Ok(place) = root.resolve(&file) else {
            return Err(format!("its {FILE} leads outside its folder, to a secret or nowhere"));
        };
        let head =
            root.open_file(&place).and_then(|(file, _)| text::read_all(file.take(HEAD_BYTES)));
        let head = head.map_err(|why| why.to_string())?.ok_or(format!("its {FILE} is not text"))?;
        // A link's name counts, and `.` has none.
        let name = folder.file_name().or(root.path.file_name()).unwrap_or_default();
        let (manifest, body_line) = Manifest::read(&head, &name.to_string_lossy())?;
        Ok(Self { manifest, root, file: place, body_line })
    }

    fn read(&self, args: Args, context: &CallContext) -> Result<ToolOutput, ToolError> {
        let path = args.path.unwrap_or_default();
        let place = match self.root.locate(&path) {
            Ok(place) if place.as_os_str().is_empty() => self.file.clone(),
            Ok(place) if !self.root.is_dir(&place) => place,
            Err(miss @ (Miss::Hidden | Miss::Io(_))) => return Err(miss.explain(&path).into()),
            Ok(_) | Err(Miss::Absent | Miss::Outside) => {
                return Err(format!("The skill has no such file. {}", self.files(context)).into());
            }
        };
        let mut page = Page::new(context);
        let mut offset = args.offset;
        if place == self.file && offset.is_none() {
            page.offer(&format!("[{}]", self.files(context)));
            offset = Some(self.body_line);
        }
        let text = read::page_of(&self.root, &place, offset, page, context);
        match text {
            // Some skills are all description.
            Ok(Err(_)) if offset != args.offset => Ok(self.files(context).into()),
            Ok(text) => Ok(text.map_err(ToolError::new)?.into()),
            Err(why) => Err(Miss::Io(why).explain(&path).into()),
        }
    }

    /// Where the skill is, and what else it has.
    fn files(&self, context: &CallContext) -> String {
        let entries = walk::tree(&self.root, Path::new(""), usize::MAX, context).entries;
        let others =
            entries.iter().filter(|entry| entry.kind == Kind::File && entry.place != self.file);
        let mut names: Vec<_> = others.map(|entry| shown(&entry.place)).collect();
        if names.is_empty() {
            return format!("It has no file but {FILE}.");
        }
        if names.len() > LISTED_FILES {
            let more = names.split_off(LISTED_FILES).len();
            names.push(format!("and {more} more"));
        }
        format!(
            "Its folder is {}. Its other files: {}.",
            self.root.path.display(),
            names.join(", ")
        )
    }
}

/// The name of the folder's `SKILL.md`, in any letter case.
fn skill_file(folder: &Path) -> io::Result<Option<PathBuf>> {
    let entries = sorted_entries(folder)?;
    let mut names = entries.iter().filter_map(|entry| entry.file_name());
    Ok(names.find(|name| name.eq_ignore_ascii_case(FILE)).map(PathBuf::from))
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries: Vec<_> = folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    Ok(entries)
}
