use std::sync::Arc;

use super::{
    any::AnyTool,
    definition::ToolDefinition,
    descriptions::Descriptions,
    hosted::{HostedTool, Hosting},
    options::Effect,
};
use crate::support::{iter::only, name};

/// A set of tools that a provider will accept. A clone shares them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Toolbox(Arc<Contents>);

#[derive(Clone, Debug, Default)]
struct Contents {
    tools: Vec<AnyTool>,
    /// Each tool is in one of these two.
    definitions: Vec<ToolDefinition>,
    hosted: Vec<HostedTool>,
    /// Each tool's place, by its name. It is only ever looked into, so its order shows nowhere.
    places: foldhash::HashMap<Arc<str>, usize>,
    /// About how many tokens the definitions add to a request.
    tokens: u64,
}

impl Toolbox {
    pub(crate) fn new(tools: Vec<AnyTool>) -> Result<Self, String> {
        let mut toolbox = Self::default();
        for tool in tools {
            toolbox.add(tool)?;
        }
        Ok(toolbox)
    }

    pub(crate) fn add(&mut self, tool: AnyTool) -> Result<(), String> {
        let name = tool.name();
        if !name::is_legal(name) {
            return Err(format!(
                "{name:?} cannot be a tool's name: use 1 to 64 letters, digits, `_` or `-`, \
                 starting with a letter or `_`"
            ));
        }
        if self.get(name).is_some() {
            return Err(format!("two tools are named `{name}`; rename one with `with_name`"));
        }
        if let Err(problem) = tool.validator() {
            return Err(format!("the schema of the tool `{name}` is unusable: {problem}"));
        }
        self.push(tool);
        Ok(())
    }

    /// Adds the tools that it can, and returns why each of the others is left out.
    pub(crate) fn extend(&mut self, tools: impl IntoIterator<Item = AnyTool>) -> Vec<String> {
        tools.into_iter().filter_map(|tool| self.add(tool).err()).collect()
    }

    pub(crate) fn described(&self, descriptions: &Descriptions) -> Self {
        if descriptions.is_empty() {
            return self.clone();
        }
        let mut described = Self::default();
        for tool in &self.0.tools {
            described.push(match descriptions.get(tool.name()) {
                Some(description) => description.apply(tool.clone()),
                None => tool.clone(),
            });
        }
        described
    }

    fn push(&mut self, tool: AnyTool) {
        let contents = Arc::make_mut(&mut self.0);
        contents.places.insert(tool.definition().shared_name(), contents.tools.len());
        contents.tokens += tool.definition().estimated_tokens();
        match tool.hosted.as_deref() {
            Some(hosted) => contents.hosted.push(hosted.clone()),
            None => contents.definitions.push(tool.definition().clone()),
        }
        contents.tools.push(tool);
    }

    pub(crate) fn filtered(&self, keep: impl Fn(&AnyTool) -> bool) -> Self {
        if self.0.tools.iter().all(&keep) {
            return self.clone();
        }
        let mut kept = Self::default();
        for tool in self.0.tools.iter().filter(|tool| keep(tool)) {
            kept.push(tool.clone());
        }
        kept
    }

    pub(crate) fn definitions(&self) -> &[ToolDefinition] {
        &self.0.definitions
    }

    pub(crate) fn hosted(&self) -> &[HostedTool] {
        &self.0.hosted
    }

    /// Those that the loop runs.
    pub(crate) fn own(&self) -> Self {
        if self.hosted().is_empty() {
            return self.clone();
        }
        self.filtered(|tool| tool.hosted.is_none())
    }

    /// Says which hosted tool a model cannot run, if there is one.
    pub(crate) fn check_hosted(&self, model: &str, offered: &[Hosting]) -> Result<(), String> {
        for tool in self.hosted() {
            if let Some(how) = tool.lack(offered, self.definitions().is_empty()) {
                return Err(format!(
                    "the model {model:?} cannot run the hosted tool `{}`{how}",
                    tool.kind.name()
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn to_vec(&self) -> Vec<AnyTool> {
        self.0.tools.clone()
    }

    pub(crate) fn estimated_tokens(&self) -> u64 {
        self.0.tokens
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.tools.iter().map(AnyTool::name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.tools.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&AnyTool> {
        self.0.tools.get(*self.0.places.get(name)?)
    }

    pub(crate) fn has_one_made_as(&self, name: &str) -> bool {
        self.0.tools.iter().any(|tool| *tool.first_name == *name)
    }

    pub(crate) fn effect(&self, name: &str) -> Effect {
        self.get(name).map(|tool| tool.options().effect()).unwrap_or_default()
    }

    /// The one tool that `written` names, whatever its letter case, separators, namespace or
    /// leaked markers. A misspelling names none.
    pub(crate) fn resolve(&self, written: &str) -> Option<&AnyTool> {
        let unmarked = written.split("<|").next()?.trim_matches(['"', '\'', '`', ' ', '\n']);
        let unmarked = unmarked.trim_end_matches("()");
        // Kimi numbers its calls: `functions.search:0`.
        let whole = match unmarked.rsplit_once(':') {
            Some((name, number)) if number.parse::<u32>().is_ok() => name,
            _ => unmarked,
        };
        let without_namespace = whole.rsplit(['.', ':', '/']).next()?;
        self.get_alike(whole).or_else(|| self.get_alike(without_namespace))
    }

    fn get_alike(&self, spelling: &str) -> Option<&AnyTool> {
        if let Some(tool) = self.get(spelling) {
            return Some(tool);
        }
        let plain = name::folded(spelling);
        only(self.0.tools.iter().filter(|tool| name::folded(tool.name()) == plain))
    }
}
