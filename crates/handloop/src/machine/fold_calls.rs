//! What the records of open calls do to the state.

use std::{mem, sync::Arc};

use super::{
    open_calls::{Misplaced, OpenCalls, Phase},
    state::{Machine, SubAgent},
    turn::Checking,
};
use crate::{
    message::{Message, Role, Status, ToolResult},
    outcome::Stop,
    record::Record,
    tool::Effect,
    wording::ANSWER_TOOL,
};

impl Machine {
    pub(super) fn calls_mut(&mut self) -> Result<&mut OpenCalls, Misplaced> {
        self.open_calls.as_mut().ok_or("no call is open")
    }

    pub(super) fn allow_call(&mut self, id: &str) -> Result<(), Misplaced> {
        let slot = self.calls_mut()?.slot_mut(id)?;
        let is_withdrawn = matches!(slot.phase, Phase::Started(_));
        slot.phase = Phase::Allowed;
        if let Some(arguments) = slot.amendment.take() {
            slot.amend(arguments);
        }
        if is_withdrawn {
            slot.starts.pop();
            if slot.starts.is_empty() {
                self.spent.calls -= 1;
            }
        }
        Ok(())
    }

    pub(super) fn start_call(&mut self, id: &str, effect: Effect) -> Result<(), Misplaced> {
        let slot = self.calls_mut()?.slot_mut(id)?;
        let is_first_start = slot.starts.is_empty();
        slot.phase = Phase::Started(effect);
        slot.starts.push(effect);
        slot.is_decided_inside = false;
        if is_first_start {
            self.spent.calls += 1;
        }
        Ok(())
    }

    /// What a sub-agent spends counts against its parent too, and its halt is its parent's.
    pub(super) fn pass_to_sub_agent(
        &mut self,
        id: &Arc<str>,
        record: &Record,
    ) -> Result<(), Misplaced> {
        let slot = self.calls_mut()?.slot_mut(id)?;
        // While its call is held, only the host can be adding to a sub-agent's records.
        slot.is_decided_inside = matches!(slot.phase, Phase::Held(_));
        if slot.is_decided_inside {
            self.calls_mut()?.review_again();
        }
        let SubAgent { machine, records } = self.sub_agents.entry(id.clone()).or_default();
        let before = machine.spent;
        if !records.is_empty() {
            machine.apply(record)?;
        } else if !matches!(record, Record::Created { .. }) {
            return Err("its sub-agent has not begun");
        }
        records.push(record.clone());
        if self.turn.halting.is_none() {
            self.turn.halting.clone_from(&machine.turn.halting);
        }
        let after = machine.spent;
        self.spend(record.usage(), after.tokens - before.tokens);
        self.spent.calls = self.spent.calls + after.calls - before.calls;
        Ok(())
    }

    pub(super) fn finish_call(
        &mut self,
        result: &ToolResult,
        answer: Option<&str>,
    ) -> Result<(), Misplaced> {
        self.calls_mut()?.finish(result, answer)?;
        self.sub_agents.remove(result.call_id());
        if result.name() == ANSWER_TOOL && result.status() == Status::Failed {
            self.turn.invalid_answers += 1;
        }
        if let Some(calls) = self.open_calls.take_if(|calls| calls.is_complete()) {
            self.close_calls(calls);
            for change in mem::take(&mut self.due_changes) {
                self.change(change);
            }
        }
        Ok(())
    }

    fn close_calls(&mut self, mut calls: OpenCalls) {
        let Some(message) = calls.message.take() else {
            for (call, result) in calls.results() {
                match &mut self.turn.checking {
                    Checking::Calling(results) => results.push(result.clone()),
                    _ => self.turn.unshown.push((call.clone(), result.clone())),
                }
            }
            return;
        };
        self.turn.repetitions = self.turn.repeats.observe(calls.results());
        self.turn.conduct.observe(&calls);
        // Its size was counted with the reply.
        self.history.push(message);
        self.add(Message::new(Role::Tool, calls.results().map(|(_, result)| result.clone())));
        if let Some(answer) = calls.into_answer() {
            self.end_with(Stop::Answered, answer);
        }
    }
}
