//! One request to the model: what is fixed about it, and what hooks may change.

use std::borrow::Cow;

use super::{attempt::Failure, halt::Halt, history, rules::Rules, state::Machine};
use crate::{
    message::Message,
    model::{AnyModel, Settings, ToolChoice},
    parse::Runaways,
    tool::Toolbox,
    wording::{self, ANSWER_TOOL},
};

/// Every model can be asked for this many tokens. A higher limit could be more than it allows.
const SAFE_OUTPUT_LIMIT: u64 = 4096;
/// Some providers refuse a lower limit.
const LEAST_OUTPUT_LIMIT: u64 = 16;

/// What the machine has decided about a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Question {
    /// The step's number in its turn, from 1.
    pub(crate) number: u32,
    pub(crate) is_last: bool,
    pub(crate) runaways: Option<Runaways>,
    /// How many calls the run has made, from which the reply's calls get their ids.
    pub(crate) earlier_calls: u64,
    /// The estimated size of the request, for when the provider gives no count.
    pub(crate) input_tokens: u64,
    /// The tokens that the budget leaves for the reply.
    pub(super) output_room: Option<u64>,
}

/// What hooks changed for one step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) model: Option<AnyModel>,
    pub(crate) instructions: Option<String>,
    pub(crate) settings: Option<Settings>,
    pub(crate) messages: Option<Vec<Message>>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) halt: Option<Halt>,
}

impl Machine {
    pub(super) fn question(&self, rules: &Rules) -> Question {
        let input_tokens = self.next_request(rules).tokens;
        let committed = self.spent.tokens.saturating_add(input_tokens);
        let budget = self.budget(rules);
        Question {
            earlier_calls: self.ids.count(),
            number: self.next_step(),
            is_last: self.turn.last_step.is_some(),
            runaways: rules.runaways,
            input_tokens,
            output_room: budget.tokens.map(|limit| limit.saturating_sub(committed)),
        }
    }
}

impl Question {
    /// Applies the limits that no hook can lift, and returns the tools to offer.
    pub(crate) fn confine<'a>(
        &self,
        changes: &mut Changes,
        usual_settings: &Settings,
        rules: &'a Rules,
    ) -> Result<Cow<'a, Toolbox>, Failure> {
        if self.is_last {
            changes.tool_choice = ToolChoice::None;
        }
        if let Some(room) = self.output_room {
            let settings = changes.settings.get_or_insert_with(|| usual_settings.clone());
            if room < settings.max_output_tokens.unwrap_or(SAFE_OUTPUT_LIMIT) {
                settings.max_output_tokens = Some(room.max(LEAST_OUTPUT_LIMIT));
            }
        }
        if let Some(messages) = &changes.messages
            && let Err(problem) = history::check(messages)
        {
            return Err(mistake(&format!("messages that cannot be sent: {problem}")));
        }
        let tools = match &changes.tools {
            Some(names) => Cow::Owned(chosen_tools(names, rules)?),
            None => Cow::Borrowed(&rules.offered),
        };
        if let ToolChoice::Tool(name) = &changes.tool_choice {
            require(&tools, name)?;
        }
        Ok(tools)
    }
}

/// The tools that a hook named. The tool for a typed answer cannot be taken away.
fn chosen_tools(names: &[String], rules: &Rules) -> Result<Toolbox, Failure> {
    for name in names {
        require(&rules.tools, name)?;
    }
    Ok(rules.tools.filtered(|tool| {
        let name = tool.name();
        let is_for_answer = rules.answer.is_some() && name == ANSWER_TOOL;
        is_for_answer || names.iter().any(|chosen| chosen == name)
    }))
}

fn require(tools: &Toolbox, name: &str) -> Result<(), Failure> {
    if tools.get(name).is_none() {
        let names = wording::list(tools.names());
        return Err(mistake(&format!("the tool `{name}`, which is not one of: {names}")));
    }
    Ok(())
}

fn mistake(choice: &str) -> Failure {
    Failure::Mistake(format!("`prepare_step` chose {choice}"))
}
