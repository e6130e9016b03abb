//! All that a loop is made of, and how that is fitted to one run.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    compactor::Compactor,
    hooks::{Check, Hooks, Policy, PromptCheck},
    machine::{Rules, Setup},
    message::{ToolCall, tokens_in},
    model::{AnyModel, Settings},
    run::Run,
    tool::{AnyTool, Toolbox},
    wording,
};

type StopCondition = dyn Fn(&Run) -> bool + Send + Sync;
type ToolSource = dyn Fn() -> Vec<AnyTool> + Send + Sync;
type FirstLook = dyn Fn(&Run) -> Vec<ToolCall> + Send + Sync;

/// The builder's methods of the same names say what each field means.
#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) model: AnyModel,
    pub(crate) name: String,
    pub(crate) given: Arc<Given>,
    /// The host's instructions, with what the loop adds to them.
    pub(crate) instructions: String,
    pub(crate) settings: Settings,
    pub(crate) rules: Rules,
    pub(crate) tool_sources: Vec<Arc<ToolSource>>,
    pub(crate) hooks: Vec<Arc<dyn Hooks>>,
    pub(crate) prompt_checks: Vec<Arc<dyn PromptCheck>>,
    pub(crate) checks: Vec<Arc<dyn Check>>,
    pub(crate) first_looks: Vec<Arc<FirstLook>>,
    pub(crate) stop_conditions: Vec<Arc<StopCondition>>,
    pub(crate) compactor: Option<Arc<dyn Compactor>>,
    /// The agents to which it can hand a conversation, with their names.
    pub(crate) team: Vec<(String, Arc<Config>)>,
    pub(crate) hold_back_answers: bool,
    /// What the host said about that, which overrides its checks.
    pub(crate) hold_back_choice: Option<bool>,
    pub(crate) trace_content: bool,
}

/// The instructions and tools as the host gave them.
#[derive(Default)]
pub(crate) struct Given {
    pub(crate) instructions: String,
    pub(crate) tools: Toolbox,
    pub(crate) hidden: BTreeSet<String>,
}

impl Config {
    /// The loop as it serves a run with this setup.
    pub(crate) fn serving(self: &Arc<Self>, setup: &Setup) -> Result<Arc<Self>, String> {
        if setup.is_usual() && self.tool_sources.is_empty() {
            return Ok(self.clone());
        }
        let mut config = match &setup.agent {
            Some(name) => self.member(name).ok_or_else(|| {
                format!(
                    "the run was handed to the agent {name:?}, for which the loop has no `handoff`"
                )
            })?,
            None => Self::clone(self),
        };
        config.equip(setup)?;
        Ok(Arc::new(config))
    }

    /// Works out the instructions and tools from those that were given.
    pub(crate) fn equip(&mut self, setup: &Setup) -> Result<(), String> {
        let (given, rules) = (&self.given, &mut self.rules);
        if setup.answer.is_some() {
            rules.answer.clone_from(&setup.answer);
        }
        self.instructions.clone_from(&given.instructions);
        rules.tools.clone_from(&given.tools);
        for tool in self.tool_sources.iter().flat_map(|source| source()) {
            // A source is often someone else's server, whose mistake must not end the run.
            if rules.answer.is_some() && tool.name() == wording::ANSWER_TOOL {
                continue;
            }
            if let Err(problem) = rules.tools.add(tool) {
                tracing::warn!("a source's tool is left out: {problem}");
            }
        }
        rules.choose_offers(&given.hidden, setup);
        if let Some(answer) = &rules.answer {
            rules.tools.add(answer.tool.clone())?;
            rules.offered.add(answer.tool.clone())?;
            let joined = format!("{}\n\n{}", given.instructions, wording::answer_instructions());
            self.instructions = joined.trim_start().into();
        }
        rules.instruction_tokens = tokens_in(self.instructions.len());
        Ok(())
    }

    /// Puts its calls under another agent's `before_tool` and `after_tool` hooks too.
    pub(crate) fn obey(&mut self, superior: &Self) {
        self.rules.sees_results |= superior.rules.sees_results;
        for hooks in &superior.hooks {
            self.hooks.push(Arc::new(Policy(hooks.clone())));
        }
    }

    /// Every agent that a conversation can reach from this one, with its name.
    pub(crate) fn members(&self) -> Vec<(&str, &Arc<Self>)> {
        let mut members = Vec::new();
        for (name, member) in &self.team {
            members.push((name.as_str(), member));
            members.extend(member.members());
        }
        members
    }

    /// The agent with this name, under the guardrails and limits of all those above it.
    fn member(&self, wanted: &str) -> Option<Self> {
        let mut found = self.team.iter().find_map(|(name, member)| {
            if name == wanted { Some(Self::clone(member)) } else { member.member(wanted) }
        })?;
        found.obey(self);
        found.rules.inherit(&self.rules);
        found.prompt_checks.splice(..0, self.prompt_checks.iter().cloned());
        found.checks.extend_from_slice(&self.checks);
        found.stop_conditions.extend_from_slice(&self.stop_conditions);
        found.hold_back_answers |= self.hold_back_answers;
        Some(found)
    }
}
