use super::{any::AnyTool, definition::ToolDefinition, options::Effect};
use crate::support::{iter::only, name};

/// A set of tools that a provider will accept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Toolbox {
    tools: Vec<AnyTool>,
    definitions: Vec<ToolDefinition>,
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

    fn push(&mut self, tool: AnyTool) {
        self.definitions.push(tool.definition().clone());
        self.tools.push(tool);
    }

    pub(crate) fn filtered(&self, keep: impl Fn(&AnyTool) -> bool) -> Self {
        let mut kept = Self::default();
        for tool in self.tools.iter().filter(|tool| keep(tool)) {
            kept.push(tool.clone());
        }
        kept
    }

    pub(crate) fn definitions(&self) -> &[ToolDefinition] {
        &self.definitions
    }

    pub(crate) fn to_vec(&self) -> Vec<AnyTool> {
        self.tools.clone()
    }

    /// About how many tokens the definitions add to a request.
    pub(crate) fn estimated_tokens(&self) -> u64 {
        self.definitions.iter().map(ToolDefinition::estimated_tokens).sum()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.tools.iter().map(AnyTool::name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&AnyTool> {
        self.tools.iter().find(|tool| tool.name() == name)
    }

    pub(crate) fn has_one_made_as(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| *tool.first_name == *name)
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
        only(self.tools.iter().filter(|tool| name::folded(tool.name()) == plain))
    }
}
