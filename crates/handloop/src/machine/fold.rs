//! What each record does to the state.

use std::{collections::BTreeSet, slice, sync::Arc};

use super::{
    attempt::{Attempt, Report, Stage},
    compaction::LEAST_WINDOW,
    history,
    open_calls::{Misplaced, OpenCalls, Phase, Slot},
    state::{Machine, Measured, Queued, SubAgent},
    turn::{Checking, LastStep, Turn},
};
use crate::{
    message::{Message, Role, Status, ToolCall, ToolResult, estimated_tokens},
    model::{Finish, Usage},
    outcome::{Outcome, Rejection, Stop},
    record::{Compacted, Notice, NoticeKind, Piece, Proposal, Record, Reply},
    tool::Effect,
    wording::ANSWER_TOOL,
};

impl Machine {
    /// Forgets what an earlier call of `Loop::step` tried.
    pub(crate) fn begin_attempt(&mut self) {
        self.attempt = Attempt::default();
        if self.open_calls.is_some() {
            self.attempt.stage = Stage::RepliedEarlier;
        }
    }

    pub(crate) fn hear(&mut self, report: Report) {
        self.attempt.hear(report);
    }

    pub(crate) fn apply(&mut self, record: &Record) -> Result<(), Misplaced> {
        match record {
            Record::Created { .. } => return Err("a run is created only once"),
            Record::Queued { .. } if self.has_had(record) => {}
            Record::Queued { message, follow_up, key } => {
                self.queued_keys.extend(key.clone());
                self.queue.push(Queued { message: message.clone(), is_follow_up: *follow_up });
            }
            Record::Allowed { call } => self.allow_call(call)?,
            Record::Held { call, hold, at_us } => {
                self.pass_time(*at_us);
                self.slot_mut(call)?.phase = Phase::Held(*hold);
            }
            Record::Started { call, effect } => self.start_call(call, *effect)?,
            Record::Finished { result, answer, at_us, .. } => {
                self.pass_time(*at_us);
                self.finish_call(result, answer.as_deref())?;
            }
            Record::Nested { call, record } => self.pass_to_sub_agent(call, record)?,

            // Only the records above can come between calls and their results.
            _ if self.open_calls.is_some() => return Err("a call before it has no result"),

            Record::Imported { messages } => self.import(messages)?,
            Record::Prompted { message } => {
                self.begin_turn();
                self.add_from_host(message.clone())?;
            }
            Record::Observed { message } => self.add_from_host(message.clone())?,
            Record::Delivered { index } => self.deliver(*index)?,
            Record::Proposed(proposal) => self.open_proposal(proposal)?,
            Record::Looked { message } => {
                self.turn.unshown.clear();
                self.add_from_host(message.clone())?;
            }
            Record::Noticed(notice) => self.notify(notice),
            Record::Compacted(compacted) => self.compact(compacted)?,
            Record::Replied(reply) => self.take_reply(reply)?,
            Record::Checked { objection, at_us } => {
                self.pass_time(*at_us);
                self.take_verdict(objection.as_deref())?;
            }
            Record::Stopped { outcome, at_us } => {
                self.pass_time(*at_us);
                self.outcome = Some(outcome.clone());
            }
            Record::Reopened {} => self.reopen(),
        }
        Ok(())
    }

    fn pass_time(&mut self, at_us: u64) {
        self.spent.time_us = self.spent.time_us.max(at_us);
    }

    fn spend(&mut self, usage: Usage, tokens: u64) {
        self.usage += usage;
        self.spent.tokens = self.spent.tokens.saturating_add(tokens);
        self.spent.cost = self.usage.cost().unwrap_or(0.0);
    }

    fn add(&mut self, message: Message) {
        self.size.estimated += message.estimated_tokens();
        self.history.push(message);
    }

    fn add_from_host(&mut self, message: Message) -> Result<(), Misplaced> {
        if history::check(slice::from_ref(&message)).is_err() {
            return Err("its message cannot stand alone");
        }
        self.turn.request.get_or_insert_with(|| message.clone());
        self.add(message);
        Ok(())
    }

    fn begin_turn(&mut self) {
        self.turn = Turn { earlier_calls: self.ids.count(), ..Turn::default() };
        self.outcome = None;
    }

    fn import(&mut self, messages: &[Message]) -> Result<(), Misplaced> {
        if history::check(messages).is_err() {
            return Err("its messages are not a valid history");
        }
        self.turn.request = messages.iter().rfind(|message| message.role() == Role::User).cloned();
        for message in messages {
            self.ids.note(message.calls());
            self.add(message.clone());
        }
        self.turn.earlier_calls = self.ids.count();
        Ok(())
    }

    fn deliver(&mut self, index: usize) -> Result<(), Misplaced> {
        if index >= self.queue.len() {
            return Err("no such message is queued");
        }
        if self.outcome.is_some() || self.turn.ending.is_some() {
            self.begin_turn();
        }
        let queued = self.queue.remove(index);
        self.add_from_host(queued.message)
    }

    fn reopen(&mut self) {
        self.outcome = None;
        // A check whose call was cut short by the stop begins again.
        if let Checking::Calling(results) = &mut self.turn.checking {
            results.clear();
        }
    }

    fn notify(&mut self, notice: &Notice) {
        match notice.kind {
            NoticeKind::LastStep(reason) => {
                self.turn.last_step = Some(LastStep { reason, steps_before: self.turn.steps });
                self.attempt.stage = Stage::Announced;
            }
            NoticeKind::Repetition => {
                self.turn.repetition = None;
                self.attempt.stage = Stage::Announced;
            }
            NoticeKind::Rejected => self.turn.ending = None,
            _ => self.turn.due_notice = None,
        }
        self.add(Message::user(&notice.text));
    }

    fn compact(&mut self, compacted: &Compacted) -> Result<(), Misplaced> {
        match Piece::assemble(&self.history, &compacted.pieces) {
            Some(messages) if history::check(&messages).is_ok() => self.history = messages,
            _ => return Err("it leaves no valid history"),
        }
        self.spend(compacted.usage, compacted.usage.total().unwrap_or(0));
        let estimated = estimated_tokens(&self.history);
        self.size.estimated = estimated;
        self.size.measured = Some(Measured { tokens: compacted.after_tokens, estimated });
        if let Some(model) = &compacted.too_large_for
            && compacted.before_tokens >= LEAST_WINDOW
        {
            self.size.refused.insert(model.clone(), compacted.before_tokens);
        }
        Ok(())
    }

    /// Opens a reply's calls, or takes it as the answer.
    fn take_reply(&mut self, reply: &Arc<Reply>) -> Result<(), Misplaced> {
        let message = &reply.message;
        if message.results().next().is_some() || !have_distinct_ids(message.calls()) {
            return Err("its message holds a result, or two calls with one id");
        }
        self.count_reply(reply);
        self.attempt.stage = Stage::Replied;
        self.ids.note(message.calls());
        self.turn.due_notice = reply.notice.clone();
        self.turn.repetition = None;
        self.open_calls = OpenCalls::of_reply(reply);
        if self.open_calls.is_none() && !message.parts().is_empty() {
            self.history.push(message.clone());
        }

        if matches!(reply.finish, Finish::Refused | Finish::ContentFilter) {
            self.turn.ending = Some(Stop::Refused.into());
            return Ok(());
        }
        let goes_on = self.open_calls.is_some() || reply.notice.is_some();
        if goes_on || reply.finish == Finish::Unfinished {
            return Ok(());
        }
        let stop = if reply.finish == Finish::Truncated { Stop::Truncated } else { Stop::Answered };
        self.end_with(stop, reply.answer.clone().unwrap_or_else(|| message.text()));
        Ok(())
    }

    /// Adds a reply to the totals of the run and of the turn.
    fn count_reply(&mut self, reply: &Arc<Reply>) {
        self.pass_time(reply.at_us);
        self.spend(reply.usage, reply.context_tokens);
        self.slowest_reply_us = self.slowest_reply_us.max(reply.took_us);
        self.size.estimated += reply.message.estimated_tokens();
        self.size.measured =
            Some(Measured { tokens: reply.context_tokens, estimated: self.size.estimated });
        self.last_reply = Some(reply.clone());

        // A reply with a call that can run is progress, whatever else was wrong with it.
        let fault = match &reply.notice {
            Some(notice) if reply.message.calls().next().is_none() => Some(notice.kind),
            _ => None,
        };
        let turn = &mut self.turn;
        turn.steps = turn.steps.saturating_add(1);
        let is_empty = fault == Some(NoticeKind::EmptyReply);
        turn.empty_in_a_row = if is_empty { turn.empty_in_a_row + 1 } else { 0 };
        let is_broken = matches!(fault, Some(NoticeKind::BrokenCall | NoticeKind::Runaway));
        turn.broken_in_a_row = if is_broken { turn.broken_in_a_row + 1 } else { 0 };
        if fault == Some(NoticeKind::InvalidAnswer) {
            turn.invalid_answers += 1;
        }
    }

    /// An answer to a last step ends the turn for the limit that made it the last.
    fn end_with(&mut self, stop: Stop, answer: String) {
        let stop = self.turn.last_step.map_or(stop, |last_step| last_step.reason);
        self.turn.ending = Some(Outcome { stop, answer: Some(answer), rejection: None });
        self.turn.checking = Checking::NotBegun;
    }

    /// Opens the host's calls. With an answer waiting they are a check's, and otherwise a look's.
    fn open_proposal(&mut self, proposal: &Proposal) -> Result<(), Misplaced> {
        if !have_distinct_ids(proposal.calls.iter()) {
            return Err("it holds two calls with one id");
        }
        if self.turn.ending.is_none() {
            self.turn.looks_taken += 1;
        } else if !matches!(self.turn.checking, Checking::Calling(_)) {
            self.turn.checking = Checking::Calling(Vec::new());
        }
        self.ids.note(&proposal.calls);
        self.open_calls = OpenCalls::of_proposal(proposal);
        Ok(())
    }

    fn take_verdict(&mut self, objection: Option<&str>) -> Result<(), Misplaced> {
        let Some(Outcome { answer: Some(answer), .. }) = &self.turn.ending else {
            return Err("no answer waits for a check");
        };
        let Some(reason) = objection else {
            self.turn.checking = Checking::Passed;
            return Ok(());
        };
        self.turn.rejection = Some(Rejection { answer: answer.clone(), reason: reason.into() });
        self.turn.rejections += 1;
        self.turn.checking = Checking::Failed;
        Ok(())
    }

    fn slot_mut(&mut self, id: &str) -> Result<&mut Slot, Misplaced> {
        self.open_calls.as_mut().ok_or("no call is open")?.slot_mut(id)
    }

    fn allow_call(&mut self, id: &str) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        let is_withdrawn = matches!(slot.phase, Phase::Started(_));
        slot.phase = Phase::Allowed;
        if is_withdrawn {
            slot.starts.pop();
            if slot.starts.is_empty() {
                self.spent.calls -= 1;
            }
        }
        Ok(())
    }

    fn start_call(&mut self, id: &str, effect: Effect) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        let is_first_start = slot.starts.is_empty();
        slot.phase = Phase::Started(effect);
        slot.starts.push(effect);
        slot.is_decided_inside = false;
        if is_first_start {
            self.spent.calls += 1;
        }
        Ok(())
    }

    /// What a sub-agent spends counts against its parent too.
    fn pass_to_sub_agent(&mut self, id: &Arc<str>, record: &Record) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        // While its call is held, only the host can be adding to a sub-agent's records.
        slot.is_decided_inside = matches!(slot.phase, Phase::Held(_));
        let SubAgent { machine, records } = self.sub_agents.entry(id.clone()).or_default();
        let before = machine.spent;
        if !records.is_empty() {
            machine.apply(record)?;
        } else if !matches!(record, Record::Created { .. }) {
            return Err("its sub-agent has not begun");
        }
        records.push(record.clone());
        let after = machine.spent;
        self.spend(record.usage(), after.tokens - before.tokens);
        self.spent.calls = self.spent.calls + after.calls - before.calls;
        Ok(())
    }

    fn finish_call(&mut self, result: &ToolResult, answer: Option<&str>) -> Result<(), Misplaced> {
        self.open_calls.as_mut().ok_or("no call is open")?.finish(result, answer)?;
        self.sub_agents.remove(result.call_id());
        if result.name() == ANSWER_TOOL && result.status() == Status::Failed {
            self.turn.invalid_answers += 1;
        }
        if let Some(calls) = self.open_calls.take_if(|calls| calls.is_complete()) {
            self.close_calls(calls);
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
        self.turn.repetition = self.turn.repeats.observe(calls.results());
        // Its size was counted with the reply.
        self.history.push(message);
        self.add(Message::new(Role::Tool, calls.results().map(|(_, result)| result.clone())));
        if let Some(answer) = calls.into_answer() {
            self.end_with(Stop::Answered, answer);
        }
    }
}

fn have_distinct_ids<'a>(mut calls: impl Iterator<Item = &'a ToolCall>) -> bool {
    let mut ids = BTreeSet::new();
    calls.all(|call| ids.insert(call.id()))
}
