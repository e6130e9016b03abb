//! Decides what a response means: which calls run, which are refused, and whether it is an answer.
//! Like the machine, this is pure. All of it takes linear time.

mod arguments;
mod coerce;
mod lenient;
mod markup;
mod runaway;

use std::{borrow::Cow, collections::BTreeSet};

use crate::{
    Content, Finish, Message, ModelInfo, Notice, NoticeKind, Origin, Part, Reply, Response, Role,
    Status, ToolCall, ToolChoice, ToolResult, answer::ANSWER_TOOL, machine::Machine,
    message::history, rules::Rules, tool::Toolbox, wording,
};
pub(crate) use coerce::coerce;
pub(crate) use lenient::{Node, document};
pub(crate) use runaway::Watch;

/// What the model was offered, and the state in which it was asked.
pub(crate) struct Offer<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) machine: &'a Machine,
    pub(crate) tools: &'a Toolbox,
    pub(crate) choice: &'a ToolChoice,
    pub(crate) model: &'a ModelInfo,
}

type Refusal = (Status, String);

/// How many calls over the step's limit get a result. Any more stay only in the reply's original,
/// since their results alone would fill the context.
const MAX_REFUSED: usize = 256;

pub(crate) fn read(response: Response, offer: &Offer<'_>) -> Reply {
    let Response { message: original, finish, usage, model, fallbacks } = response;
    let reader = Reader { rules: offer.rules, callable: offer.callable(), finish };
    let mut reading = match original.calls().next() {
        Some(_) => reader.native(&original),
        None => reader.text(&original),
    };
    reading.drop_calls_beyond(offer.rules.max_calls_per_step.saturating_add(MAX_REFUSED));
    let refusals = reader.vet(&mut reading, offer.machine);

    let runnable = reading.calls.len() - refusals.len();
    let mut calls = reading.calls.into_iter();
    let parts = reading.parts.into_iter().filter_map(|part| match part.content() {
        Content::ToolCall(_) => Some(part.with_content(Content::ToolCall(calls.next()?))),
        _ => Some(part.into_owned()),
    });
    let input = || offer.machine.next_request(offer.rules).tokens;
    let output = || original.estimated_tokens();
    Reply {
        message: Message::new(Role::Assistant, parts),
        context_tokens: (usage.input.unwrap_or_else(input))
            .saturating_add(usage.output.unwrap_or_else(output)),
        original: reading.changed.then(|| original.clone()),
        notice: reading.notice,
        answer: reading.answer,
        duplicates: reading.duplicates,
        model: model.unwrap_or_else(|| offer.model.name().into()),
        output_share: offer.rules.output.share(offer.machine.window(offer.model), runnable),
        context_window: offer.model.context_window(),
        refusals,
        fallbacks,
        finish,
        usage,
        took_us: 0,
        at_us: 0,
    }
}

impl Offer<'_> {
    /// The tools whose calls may run. A typed answer is welcome even when calls are forbidden.
    fn callable(&self) -> Cow<'_, Toolbox> {
        let answers = |name: &str| self.rules.answer.is_some() && name == ANSWER_TOOL;
        match self.choice {
            ToolChoice::None => Cow::Owned(self.tools.filtered(answers)),
            ToolChoice::Tool(only) => Cow::Owned(self.tools.filtered(|name| name == only)),
            ToolChoice::Auto | ToolChoice::Required => Cow::Borrowed(self.tools),
        }
    }
}

#[derive(Default)]
struct Reading<'a> {
    parts: Vec<Cow<'a, Part>>,
    /// One for each call among the parts, which it replaces.
    calls: Vec<ToolCall>,
    notice: Option<Notice>,
    answer: Option<String>,
    duplicates: u32,
    changed: bool,
}

impl Reading<'_> {
    fn drop_calls_beyond(&mut self, most: usize) {
        let mut seen = 0;
        self.changed |= self.calls.len() > most;
        self.calls.truncate(most);
        self.parts.retain(|part| {
            let is_call = matches!(part.content(), Content::ToolCall(_));
            seen += usize::from(is_call);
            !is_call || seen <= most
        });
    }
}

struct Reader<'a> {
    rules: &'a Rules,
    callable: Cow<'a, Toolbox>,
    finish: Finish,
}

impl Reader<'_> {
    /// Keeps the message's parts, but for duplicate calls and what no model's message can hold.
    fn native<'a>(&self, message: &'a Message) -> Reading<'a> {
        let mut reading = Reading::default();
        let mut seen = BTreeSet::new();
        for part in message.parts() {
            match part.content() {
                Content::ToolResult(_) => continue,
                Content::ToolCall(call) => {
                    let id = call.provider_id().filter(|_| self.rules.drop_duplicates);
                    if id.is_some_and(|id| !seen.insert((id, call.name(), call.arguments()))) {
                        reading.duplicates += 1;
                        continue;
                    }
                    reading.calls.push(ToolCall { origin: Origin::Native, ..call.clone() });
                }
                _ => {}
            }
            reading.parts.push(Cow::Borrowed(part));
        }
        reading.changed = reading.parts.len() != message.parts().len();
        reading
    }

    /// Reads a message without native calls.
    fn text<'a>(&self, message: &'a Message) -> Reading<'a> {
        let mut reading = self.native(message);
        let text = message.text();
        let mut prose = Cow::Borrowed(text.as_str());
        if self.finish == Finish::Unfinished {
            return reading;
        }
        if self.rules.rescue {
            let mut found = markup::scan(&text, &self.rules.tools);
            // The prompt may have opened reasoning whose end was cut off, with a draft in it.
            if self.finish == Finish::Truncated && found.ends_in_prose && !found.calls.is_empty() {
                (found.calls, found.fault) = (Vec::new(), Some(lenient::Fault::CutOff));
            }
            let is_data =
                found.calls.iter().all(|call| self.rules.tools.resolve(&call.name).is_none());
            let typed = self.rules.answer.as_ref().filter(|_| is_data && !found.calls.is_empty());
            if let Some(json) = typed.and_then(|answer| answer.read_json(&text)) {
                return Reading { answer: Some(json), ..reading };
            }
            prose = found.prose;
            self.rescue(&mut reading, found.calls, found.fault, &prose);
        }
        if !reading.calls.is_empty() || reading.notice.is_some() {
            return reading;
        }

        let mut notify = |kind, text| reading.notice = Some(Notice { kind, text });
        if self.finish == Finish::BrokenCall {
            notify(NoticeKind::BrokenCall, wording::broken_call("the provider could not read it"));
        } else if self.finish == Finish::Runaway {
            notify(NoticeKind::Runaway, wording::RUNAWAY.into());
            if prose.trim().is_empty() {
                reading.parts.clear();
                reading.changed = true;
            }
        } else if prose.trim().is_empty() {
            let cut_off = self.finish == Finish::Truncated;
            let text = if cut_off { wording::ONLY_REASONING } else { wording::EMPTY_REPLY };
            notify(NoticeKind::EmptyReply, text.into());
            // Reasoning that the limit cut short was paid for, and its provider can go on from it.
            let is_resumable = |part: &Cow<'_, Part>| {
                part.has_extras() && matches!(part.content(), Content::Reasoning(_))
            };
            reading.parts.retain(|part| cut_off && is_resumable(part));
            reading.changed = true;
        } else if let Some(answer) = &self.rules.answer {
            match answer.read(&prose) {
                Ok(json) => reading.answer = Some(json),
                Err(why) => {
                    notify(NoticeKind::InvalidAnswer, wording::invalid_answer(&why, &answer.schema))
                }
            }
        } else if let Cow::Owned(prose) = prose {
            reading.answer = Some(prose);
        }
        reading
    }

    /// Puts calls in the place of their markup, and tells the model of those that cannot run.
    fn rescue(
        &self,
        reading: &mut Reading<'_>,
        written: Vec<markup::Written>,
        fault: Option<lenient::Fault>,
        prose: &str,
    ) {
        let mut problem = fault.map(|fault| match self.callable.is_empty() {
            true => wording::TOOLS_OFF.into(),
            false => wording::broken_call(fault),
        });
        for markup::Written { name, arguments } in written {
            let Some(tool) = self.callable.resolve(&name) else {
                problem.get_or_insert_with(|| self.not_on_offer(&name).1);
                continue;
            };
            // Text has no types of its own, so it is read by the schema even with repair off.
            let call = ToolCall::new(tool.name(), coerce(arguments, tool.definition()).to_string());
            reading.calls.push(ToolCall { origin: Origin::Rescued, ..call });
        }
        reading.notice = problem.map(|text| Notice { kind: NoticeKind::BrokenCall, text });
        if reading.calls.is_empty() {
            return;
        }
        let mut prose = Some(prose.trim()).filter(|prose| !prose.is_empty());
        reading.parts.retain_mut(|part| {
            if part.as_text().is_none() {
                return true;
            }
            let kept = prose.take().map(|prose| part.with_content(Content::Text(prose.into())));
            kept.map(|kept| *part = Cow::Owned(kept)).is_some()
        });
        reading.parts.extend(reading.calls.iter().map(|call| Cow::Owned(call.clone().into())));
        reading.changed = true;
    }

    /// Gives each call its id and mends it, or else makes it safe to send back and refuses it.
    fn vet(&self, reading: &mut Reading<'_>, machine: &Machine) -> Vec<ToolResult> {
        machine.ids.assign(&mut reading.calls);
        let budget = self.rules.budget.calls.map(|limit| limit.saturating_sub(machine.spent.calls));
        let (count, mut accepted, mut refusals) = (reading.calls.len(), 0, Vec::new());
        for (index, call) in reading.calls.iter_mut().enumerate() {
            let skipped = |text: &str| Err((Status::Skipped, text.into()));
            let vetted = if matches!(self.finish, Finish::Refused | Finish::ContentFilter) {
                skipped(wording::DECLINED)
            } else if index >= self.rules.max_calls_per_step {
                skipped(&wording::too_many_calls(self.rules.max_calls_per_step))
            } else if budget.is_some_and(|left| accepted >= left) && call.name() != ANSWER_TOOL {
                skipped(wording::CALL_BUDGET)
            } else {
                self.mend(call, index + 1 == count)
            };
            match vetted {
                Ok(()) => accepted += 1,
                Err((status, text)) => {
                    let written = call.clone();
                    if call.arguments.len() > self.rules.max_argument_bytes {
                        call.arguments = "{}".into();
                    }
                    *call = history::sendable(call.clone());
                    reading.changed |= *call != written;
                    refusals.push(ToolResult::new(call, status, text));
                }
            }
            reading.changed |= call.origin != Origin::Native;
        }
        refusals
    }

    fn mend(&self, call: &mut ToolCall, is_last: bool) -> Result<(), Refusal> {
        let resolved = || self.callable.resolve(call.name()).filter(|_| self.rules.repair);
        let tool = self.callable.get(call.name()).or_else(resolved);
        let tool = tool.ok_or_else(|| self.not_on_offer(call.name()))?;
        let (bytes, limit) = (call.arguments.len(), self.rules.max_argument_bytes);
        // At the token limit, even arguments that look whole may be the start of others.
        let repaired =
            if is_last && self.finish == Finish::Truncated && call.origin == Origin::Native {
                Err(wording::cut_off(tool.name()))
            } else if bytes > limit {
                Err(wording::arguments_too_large(tool.name(), bytes, limit))
            } else {
                arguments::read(tool, call.arguments(), self.rules.repair)
            };
        let repaired = repaired.map_err(|text| (Status::Failed, text))?;
        if repaired.is_some() || tool.name() != call.name() {
            call.name = tool.name().into();
            call.arguments = repaired.map_or_else(|| call.arguments.clone(), Into::into);
            call.origin =
                if call.origin == Origin::Native { Origin::Repaired } else { call.origin };
        }
        Ok(())
    }

    fn not_on_offer(&self, name: &str) -> Refusal {
        match self.callable.is_empty() {
            true => (Status::Skipped, wording::TOOLS_OFF.into()),
            false => (Status::Failed, wording::unknown_tool(name, self.callable.names())),
        }
    }
}
