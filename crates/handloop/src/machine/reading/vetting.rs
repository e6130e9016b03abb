//! Decides for each call of a reply whether it may go on to the hooks, and mends it if it can.

use super::{
    doubts::Doubter,
    draft::Draft,
    reader::{Reader, Refusal},
};
use crate::{
    machine::{history, output},
    message::{Origin, ToolCall, ToolResult},
    model::Finish,
    parse::arguments,
    tool::AnyTool,
    wording::{self, ANSWER_TOOL},
};

impl Reader<'_> {
    /// Returns the results of the calls that must not run, each in at most `bytes`. Those calls are
    /// made safe to send back.
    pub(super) fn vet(
        &self,
        draft: &mut Draft<'_>,
        doubter: &mut Doubter<'_>,
        calls_left: Option<u64>,
        bytes: usize,
    ) -> Vec<ToolResult> {
        let count = draft.calls.len();
        let mut accepted = 0;
        let mut refusals = Vec::new();
        for (index, call) in draft.calls.iter_mut().enumerate() {
            let is_over_budget = calls_left.is_some_and(|left| accepted >= left);
            let vetted = if matches!(self.finish, Finish::Refused | Finish::ContentFilter) {
                Err(Refusal::skipped(wording::DECLINED))
            } else if index >= self.rules.max_calls_per_step {
                Err(Refusal::skipped(wording::too_many_calls(self.rules.max_calls_per_step)))
            } else if count > 1 && self.must_stand_alone(call) {
                (call.arguments, draft.has_lost_answer) = ("{}".into(), true);
                Err(Refusal::skipped(wording::ANSWER_ALONE))
            } else if is_over_budget && call.name() != ANSWER_TOOL {
                Err(Refusal::skipped(wording::CALL_BUDGET))
            } else if index + 1 == count {
                self.mend_last(call)
            } else {
                self.mend(call)
            };
            match vetted.and_then(|()| doubter.examine(call)) {
                Ok(()) => accepted += 1,
                Err(Refusal { status, text }) => {
                    let sendable = self.sendable(call.clone());
                    draft.is_changed |= sendable != *call;
                    *call = sendable;
                    refusals.push(ToolResult::new(call, status, output::cut_refusal(text, bytes)));
                }
            }
            draft.is_changed |= call.origin != Origin::Native;
        }
        refusals
    }

    /// A reply is stored before its other calls start, and so before a check could redact its answer.
    fn must_stand_alone(&self, call: &ToolCall) -> bool {
        self.rules.rewrites_answers
            && self.rules.answer.is_some()
            && self.tool(call.name()).is_ok_and(|tool| tool.name() == ANSWER_TOOL)
    }

    /// At the token limit, even arguments that look whole may be the start of others.
    fn mend_last(&self, call: &mut ToolCall) -> Result<(), Refusal> {
        if self.finish == Finish::Truncated && call.origin == Origin::Native {
            return Err(Refusal::failed(wording::cut_off(self.tool(call.name())?.name())));
        }
        self.mend(call)
    }

    fn mend(&self, call: &mut ToolCall) -> Result<(), Refusal> {
        let tool = self.tool(call.name())?;
        let (bytes, limit) = (call.arguments.len(), self.rules.max_argument_bytes);
        if bytes > limit {
            return Err(Refusal::failed(wording::arguments_too_large(tool.name(), bytes, limit)));
        }
        let read =
            if self.rules.repair { arguments::read_leniently } else { arguments::read_strictly };
        let repaired = read(tool, call.arguments()).map_err(Refusal::failed)?;
        if repaired.is_none() && tool.name() == call.name() {
            return Ok(());
        }
        call.name = tool.name().into();
        if let Some(arguments) = repaired {
            call.arguments = arguments.into();
        }
        if call.origin == Origin::Native {
            call.origin = Origin::Repaired;
        }
        Ok(())
    }

    fn tool(&self, name: &str) -> Result<&AnyTool, Refusal> {
        if let Some(tool) = self.callable.get(name) {
            return Ok(tool);
        }
        if self.rules.repair
            && let Some(tool) = self.callable.resolve(name)
        {
            return Ok(tool);
        }
        Err(self.not_on_offer(name))
    }

    fn sendable(&self, mut call: ToolCall) -> ToolCall {
        if call.arguments.len() > self.rules.max_argument_bytes {
            call.arguments = "{}".into();
        }
        history::sendable(call)
    }
}
