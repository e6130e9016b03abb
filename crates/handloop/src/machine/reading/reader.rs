//! Finds the calls or the answer in a model's message.

use std::{borrow::Cow, collections::BTreeSet};

use super::draft::Draft;
use crate::{
    machine::{repeats::Repeats, rules::Rules},
    message::{Content, Message, Origin, Status, ToolCall},
    model::Finish,
    parse::{Fault, coerce, markup},
    record::NoticeKind,
    tool::{Effect, Toolbox},
    wording,
};

pub(super) struct Reader<'a> {
    pub(super) rules: &'a Rules,
    /// The tools whose calls may run in this step.
    pub(super) callable: &'a Toolbox,
    pub(super) finish: Finish,
    /// The calls that this turn has made.
    pub(super) made: &'a Repeats,
}

/// Why a call does not run, as its result will say.
pub(super) struct Refusal {
    pub(super) status: Status,
    pub(super) text: String,
}

impl Reader<'_> {
    pub(super) fn read<'a>(&self, message: &'a Message) -> Draft<'a> {
        let mut draft = self.native(message);
        if !draft.calls.is_empty() || self.finish == Finish::Unfinished {
            return draft;
        }
        let text = message.text();
        let mut prose = Cow::Borrowed(text.as_str());
        if self.rules.rescue {
            let found = self.scan(&text);
            if let Some(json) = self.typed_answer_like_a_call(&text, &found) {
                draft.answer = Some(json);
                return draft;
            }
            prose = self.rescue(&mut draft, found);
        }
        if draft.calls.is_empty() && draft.notice.is_none() {
            self.read_answer(&mut draft, prose);
        }
        draft
    }

    /// Keeps the message's parts, but for duplicate calls and what no model's message can hold.
    fn native<'a>(&self, message: &'a Message) -> Draft<'a> {
        let mut draft = Draft::default();
        let mut seen = BTreeSet::new();
        for part in message.parts() {
            if let Content::ToolResult(_) = part.content() {
                continue;
            }
            if let Content::ToolCall(call) = part.content() {
                if self.rules.drop_duplicates
                    && let Some(id) = call.provider_id()
                    && !seen.insert((id, call.name(), call.arguments()))
                {
                    draft.duplicates += 1;
                    continue;
                }
                draft.calls.push(ToolCall { origin: Origin::Native, ..call.clone() });
            }
            draft.parts.push(Cow::Borrowed(part));
        }
        draft.is_changed = draft.parts.len() != message.parts().len();
        draft
    }

    fn scan<'a>(&self, text: &'a str) -> markup::Found<'a> {
        let mut found = markup::scan(text, &self.rules.tools);
        // The prompt may have opened reasoning whose end was cut off, with a draft of a call in it.
        if self.finish == Finish::Truncated && found.ends_in_prose && !found.calls.is_empty() {
            found.calls.clear();
            found.fault = Some(Fault::CutOff);
        }
        found
    }

    /// An answer's type can have fields such as `name` and `arguments`, and so look like a call.
    fn typed_answer_like_a_call(&self, text: &str, found: &markup::Found<'_>) -> Option<String> {
        let answer_type = self.rules.answer.as_ref()?;
        let names_tool =
            found.calls.iter().any(|call| self.rules.tools.resolve(&call.name).is_some());
        if !found.is_imitation && (found.calls.is_empty() || names_tool) {
            return None;
        }
        answer_type.read_json(text)
    }

    /// Puts calls in the place of their markup, and tells the model of those that cannot run.
    /// Returns the text that is left.
    fn rescue<'a>(&self, draft: &mut Draft<'_>, found: markup::Found<'a>) -> Cow<'a, str> {
        let mut problem = match found.fault {
            Some(_) if self.callable.is_empty() => Some(wording::TOOLS_OFF.into()),
            Some(Fault::Narrated) => Some(wording::amid_prose()),
            Some(fault) => Some(wording::broken_call(fault)),
            None => None,
        };
        for written in found.calls {
            let Some(tool) = self.callable.resolve(&written.name) else {
                problem.get_or_insert_with(|| self.not_on_offer(&written.name).text);
                continue;
            };
            // Text has no types of its own, so it is read by the schema even with repair off.
            let arguments = coerce(written.arguments, tool.definition());
            let call = ToolCall::new(tool.name(), arguments.to_string());
            draft.calls.push(ToolCall { origin: Origin::Rescued, ..call });
        }
        if found.is_amid_prose && !draft.calls.iter().all(|call| self.is_harmless(call)) {
            draft.calls.clear();
            problem = Some(wording::amid_prose());
        }
        if let Some(text) = problem {
            draft.tell(NoticeKind::BrokenCall, text);
        }
        if !draft.calls.is_empty() {
            draft.replace_markup(found.prose.trim());
        }
        found.prose
    }

    /// Whether a call can run although it may only be quoted. One that has run already is being shown.
    fn is_harmless(&self, call: &ToolCall) -> bool {
        self.callable.effect(call.name()) == Effect::Read && !self.made.has_seen(call)
    }

    /// Takes a reply without calls as the answer, or tells the model why it is none.
    fn read_answer(&self, draft: &mut Draft<'_>, prose: Cow<'_, str>) {
        let is_blank = prose.trim().is_empty();
        if self.finish == Finish::BrokenCall {
            let text = wording::broken_call("the provider could not read it");
            draft.tell(NoticeKind::BrokenCall, text);
        } else if self.finish == Finish::Runaway {
            draft.tell(NoticeKind::Runaway, wording::RUNAWAY);
            if is_blank {
                draft.parts.clear();
                draft.is_changed = true;
            }
        } else if is_blank && self.finish == Finish::Truncated {
            draft.tell(NoticeKind::EmptyReply, wording::ONLY_REASONING);
            // Reasoning that the limit cut short was paid for, and its provider can go on from it.
            draft.parts.retain(|part| {
                part.has_extras() && matches!(part.content(), Content::Reasoning(_))
            });
            draft.is_changed = true;
        } else if is_blank {
            draft.tell(NoticeKind::EmptyReply, wording::EMPTY_REPLY);
            draft.parts.clear();
            draft.is_changed = true;
        } else if let Some(answer_type) = &self.rules.answer {
            match answer_type.read(&prose) {
                Ok(json) => draft.answer = Some(json),
                Err(problems) => {
                    let text = wording::invalid_answer(&problems, &answer_type.schema);
                    draft.tell(NoticeKind::InvalidAnswer, text);
                }
            }
        } else if let Cow::Owned(without_reasoning) = prose {
            draft.answer = Some(without_reasoning);
        }
    }

    pub(super) fn not_on_offer(&self, name: &str) -> Refusal {
        if self.callable.is_empty() {
            return Refusal::skipped(wording::TOOLS_OFF);
        }
        Refusal::failed(wording::unknown_tool(name, self.callable.names()))
    }
}

impl Refusal {
    /// The call was sound, as far as anyone looked, but a limit keeps it from running.
    pub(super) fn skipped(text: impl Into<String>) -> Self {
        Self { status: Status::Skipped, text: text.into() }
    }

    /// The call itself is wrong.
    pub(super) fn failed(text: String) -> Self {
        Self { status: Status::Failed, text }
    }
}
