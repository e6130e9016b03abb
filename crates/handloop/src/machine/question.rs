//! One request to the model: what hooks may change about it, and what is fixed.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    attempt::{Changes, Failure, Prepared, Report, Timing},
    guidance::Poll,
    history,
    reading::Offer,
    rules::Rules,
    state::Machine,
};
use crate::{
    model::{ModelError, ModelInfo, Purpose, Request, Response, Settings, ToolChoice},
    parse::Watch,
    record::Record,
    tool::Toolbox,
    wording::{self, ANSWER_TOOL},
};

/// Every model can be asked for this many tokens. A higher limit could be more than it allows.
const SAFE_OUTPUT_LIMIT: u64 = 4096;
/// Some providers refuse a lower limit.
const LEAST_OUTPUT_LIMIT: u64 = 16;

/// A step that the hooks are asked to prepare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Preparation {
    /// Its number in the turn, from 1.
    pub(crate) number: u32,
    pub(crate) is_last: bool,
    pub(super) timing: Timing,
}

/// A request, with all that has been decided about it.
#[derive(Debug)]
pub(crate) struct Question {
    /// The number of the step that it begins, if it does.
    pub(crate) step: Option<u32>,
    pub(crate) prepared: Arc<Prepared>,
    /// Set if the model must first say which tool the step needs.
    poll: Option<Poll>,
    /// The settings, if a budget has changed them.
    settings: Option<Settings>,
    /// It can be narrower than the hooks' choice, by which the reply is still read.
    tool_choice: ToolChoice,
    /// How many calls the run has made, from which the reply's calls get their ids.
    pub(crate) earlier_calls: u64,
    /// The estimated size of the request, for when the provider gives no count.
    pub(crate) input_tokens: u64,
}

impl Preparation {
    /// Holds the hooks' changes to the limits that no hook can lift.
    pub(crate) fn conclude(
        self,
        mut changes: Changes,
        model: ModelInfo,
        rules: &Rules,
    ) -> Result<Report, Failure> {
        if self.is_last {
            changes.tool_choice = ToolChoice::None;
        }
        if let Some(messages) = &changes.messages
            && let Err(problem) = history::check(messages)
        {
            return Err(mistake(&format!("messages that cannot be sent: {problem}")));
        }
        let tools = match &changes.tools {
            Some(names) => chosen_tools(names, rules)?,
            None => rules.offered.clone(),
        };
        if let ToolChoice::Tool(name) = &changes.tool_choice {
            require(&tools.own(), name)?;
        }
        model.check(&tools).map_err(Failure::Mistake)?;
        Ok(Report::Prepared(Arc::new(Prepared { changes, tools, model }), self.timing))
    }
}

impl Question {
    pub(crate) fn purpose(&self) -> Purpose {
        if self.poll.is_some() { Purpose::Choice } else { Purpose::Step }
    }

    pub(crate) fn request<'a>(&'a self, machine: &'a Machine, rules: &'a Rules) -> Request<'a> {
        let Prepared { changes, tools, .. } = &*self.prepared;
        let settings = self.settings.as_ref().or(changes.settings.as_ref());
        let request = Request::new(changes.messages.as_deref().unwrap_or(machine.messages()))
            .with_instructions(changes.instructions.as_ref().unwrap_or(&rules.instructions))
            .with_tools(tools.definitions())
            .with_answer_tool(rules.answer.as_ref().map(|answer| answer.tool.definition()))
            .with_hosted_tools(tools.hosted())
            .with_deferred_tools(rules.deferred.definitions())
            .with_settings(settings.unwrap_or(&rules.settings))
            .with_tool_choice(&self.tool_choice);
        let Some(poll) = &self.poll else { return request };
        let request = request.with_messages(&poll.messages).with_settings(&poll.settings);
        request.with_tool_choice(&ToolChoice::None)
    }
}

impl Machine {
    pub(super) fn preparation(&self, timing: Timing) -> Preparation {
        let number = self.turn.steps.saturating_add(1);
        Preparation { number, is_last: self.turn.last_step.is_some(), timing }
    }

    pub(super) fn question(&self, prepared: &Arc<Prepared>, rules: &Rules) -> Question {
        let input_tokens = self.next_request(rules).tokens;
        let committed = self.spent.tokens.saturating_add(input_tokens);
        let room = self.budget(rules).tokens.map(|limit| limit.saturating_sub(committed));
        let usual = prepared.changes.settings.as_ref().unwrap_or(&rules.settings);
        let limit =
            room.filter(|room| *room < usual.max_output_tokens.unwrap_or(SAFE_OUTPUT_LIMIT));
        let limited =
            |limit: u64| usual.clone().with_max_output_tokens(limit.max(LEAST_OUTPUT_LIMIT));
        Question {
            step: self.step_to_begin(),
            prepared: prepared.clone(),
            poll: self.poll(prepared, input_tokens, room, rules),
            settings: limit.map(limited),
            tool_choice: self.directed(prepared),
            earlier_calls: self.ids.count(),
            input_tokens,
        }
    }

    /// What follows the reply to a step's request, and stops it if it runs away.
    pub(crate) fn watch<'a>(&self, question: &Question, rules: &'a Rules) -> Watch<'a> {
        let most_alike = self.most_alike(&question.prepared.model, rules);
        Watch::new(rules.runaways, most_alike, rules.rescue.then_some(&rules.tools))
    }

    /// The record of the model's response to a question that was asked and answered at these times.
    pub(crate) fn answer(
        &self,
        question: &Question,
        response: Result<Response, ModelError>,
        rules: &Rules,
        [asked_at_us, at_us]: [u64; 2],
    ) -> Result<Record, ModelError> {
        if let Some(poll) = &question.poll {
            return poll.read(response, at_us);
        }
        let Prepared { changes, tools, model } = &*question.prepared;
        let shown = Some(question.request(self, rules));
        let offer = Offer { tools, choice: &changes.tool_choice, model, shown, asked_at_us };
        Ok(Record::Replied(Arc::new(self.read(response?, &offer, rules, at_us))))
    }
}

/// The tools that a hook named. The tool for a typed answer cannot be taken away.
fn chosen_tools(names: &[String], rules: &Rules) -> Result<Toolbox, Failure> {
    let mut chosen = BTreeSet::new();
    for name in names {
        require(&rules.tools, name)?;
        chosen.insert(name.as_str());
    }
    if rules.answer.is_some() {
        chosen.insert(ANSWER_TOOL);
    }
    Ok(rules.tools.filtered(|tool| chosen.contains(tool.name())))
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
