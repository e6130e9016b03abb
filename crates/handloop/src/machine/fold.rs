//! What each record does to the state.

use std::{collections::BTreeSet, mem, sync::Arc};

use super::{
    attempt::{Attempt, Report, Stage},
    compaction::LEAST_WINDOW,
    conduct::Habit,
    history,
    open_calls::{Misplaced, OpenCalls},
    state::{Machine, Measured, Queued},
    turn::{Checking, LastStep, Turn},
};
use crate::{
    message::{Message, Role, ToolCall, estimated_tokens},
    model::{Finish, Usage},
    outcome::{Outcome, Rejection, Stop},
    parse::AnswerType,
    record::{Compacted, Notice, NoticeKind, Piece, Proposal, Record, Reply},
    tool::Change,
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
                self.queue.push(Queued {
                    message: message.clone(),
                    is_follow_up: *follow_up,
                    is_screened: false,
                    refusal: None,
                });
            }
            Record::Allowed { call } => self.allow_call(call)?,
            Record::Screened { message, refusal, at_us } => {
                self.pass_time(*at_us);
                self.take_screening(message.as_ref(), refusal.as_ref())?;
            }
            Record::Changed(change) => self.change(change.clone()),
            Record::Halted { outcome, at_us } => {
                self.pass_time(*at_us);
                self.turn.halting.get_or_insert_with(|| outcome.clone());
            }
            Record::Held { call, hold, reason, form, amended, at_us } => {
                self.pass_time(*at_us);
                if let Some(amended) = amended {
                    self.calls_mut()?.slot_mut(call)?.amend(amended.arguments.clone());
                }
                self.calls_mut()?.hold(call, *hold, reason.clone(), form.clone())?;
            }
            Record::Approved { call, amended } => {
                self.calls_mut()?.approve(call, amended.as_ref())?
            }
            Record::Filled { call, answers } => self.calls_mut()?.fill(call, answers)?,
            Record::Started { call, effect } => self.start_call(call, *effect)?,
            Record::Finished { result, answer, supplied, at_us, .. } => {
                self.pass_time(*at_us);
                if *supplied {
                    self.note_supplied(result, answer.is_some())?;
                }
                self.finish_call(result, answer.as_deref())?;
            }
            Record::Revised { result } => self.take_revision(result)?,
            Record::Spent { usage } => self.spend(*usage, usage.total().unwrap_or(0)),
            Record::Nested { call, record } => self.pass_to_sub_agent(call, record)?,

            // Only the records above can come between calls and their results.
            _ if self.open_calls.is_some() => return Err("a call before it has no result"),

            Record::Imported { messages } => self.import(messages)?,
            Record::Prompted { message, label } => {
                self.begin_turn();
                self.add_from_host(message.clone())?;
                self.label_turn(label.clone());
                self.unscreened.push(message.clone());
            }
            Record::Typed { schema, wrapper } => {
                let answer = AnswerType::stored(schema, wrapper.as_deref());
                self.know_answer_type(answer.ok_or("its schema is not JSON")?);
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
            Record::Chose { tool, usage, at_us, .. } => {
                self.pass_time(*at_us);
                self.spend(*usage, usage.total().unwrap_or(self.context_tokens()));
                self.turn.conduct.choice = Some(tool.clone());
            }
            Record::Replied(reply) => self.take_reply(reply)?,
            Record::Checked { objection, rewritten, at_us } => {
                self.pass_time(*at_us);
                self.take_verdict(objection.as_deref(), rewritten.as_deref())?;
            }
            Record::Stopped { outcome, at_us } => {
                self.pass_time(*at_us);
                self.stop(outcome);
            }
            Record::Reopened {} => self.reopen(),
            Record::Rewound { turn } => self.rewind(*turn)?,
        }
        Ok(())
    }

    fn pass_time(&mut self, at_us: u64) {
        self.spent.time_us = self.spent.time_us.max(at_us);
    }

    pub(super) fn spend(&mut self, usage: Usage, tokens: u64) {
        self.usage += usage;
        self.spent.tokens = self.spent.tokens.saturating_add(tokens);
        self.spent.cost = self.usage.cost().unwrap_or(0.0);
    }

    pub(super) fn add(&mut self, message: Message) {
        self.size.estimated += message.estimated_tokens();
        self.history.push(message);
    }

    fn add_from_host(&mut self, message: Message) -> Result<(), Misplaced> {
        if !history::can_stand_alone(&message) {
            return Err("its message cannot stand alone");
        }
        if self.turn.request.is_none() {
            self.mark_turn(&message);
        }
        self.turn.conduct.choice = None;
        self.add(message);
        Ok(())
    }

    fn begin_turn(&mut self) {
        self.close_mark();
        self.outcome = None;
        self.turn = Turn::after(self.ids.count(), self.spent);
        if self.setup.answer.is_some() {
            Arc::make_mut(&mut self.setup).answer = None;
        }
    }

    /// Open calls are served to the end by the agent that made them.
    pub(super) fn change(&mut self, change: Change) {
        if self.open_calls.is_some() {
            return self.due_changes.push(change);
        }
        // Another agent may have another model.
        if self.habit == Habit::Narrates && matches!(change, Change::HandTo(_) | Change::HandBack) {
            self.habit = Habit::Acts;
        }
        Arc::make_mut(&mut self.setup).change(change);
    }

    /// An answer that a check halted leaves the history, and the host's own joins it.
    fn stop(&mut self, outcome: &Outcome) {
        self.outcome = Some(outcome.clone());
        if self.turn.halting.take().is_none() || self.turn.is_refused {
            return;
        }
        if self.turn.ending.is_some() {
            self.replace_answer(None);
        }
        if let Some(answer) = outcome.answer() {
            self.add(Message::assistant(answer));
        }
    }

    /// An answer that came through a call stays there, since its result must follow it.
    fn replace_answer(&mut self, text: Option<&str>) {
        if self.history.last().is_some_and(|last| last.role() == Role::Assistant) {
            self.splice_history(self.history.len() - 1, text.map(Message::assistant));
        }
    }

    fn import(&mut self, messages: &[Message]) -> Result<(), Misplaced> {
        if history::check(messages).is_err() {
            return Err("its messages are not a valid history");
        }
        for message in messages {
            if message.role() == Role::User {
                if let Some(mark) = self.marks.last_mut() {
                    mark.outcome = Some(Stop::Answered.into());
                }
                self.mark_turn(message);
            }
            if message.calls().next().is_some() {
                self.habit = Habit::Acts;
            }
            self.ids.note(message.calls());
            self.add(message.clone());
        }
        // Any of them may come straight from a client.
        self.unscreened
            .extend(messages.iter().filter(|message| message.role() == Role::User).cloned());
        self.turn.earlier_calls = self.ids.count();
        Ok(())
    }

    fn deliver(&mut self, index: usize) -> Result<(), Misplaced> {
        if index >= self.queue.len() {
            return Err("no such message is queued");
        }
        let queued = self.queue.remove(index);
        if self.outcome.is_some() || self.turn.ending.is_some() {
            let (setup, was_running) = (self.setup.clone(), self.outcome.is_none());
            self.begin_turn();
            // Steering that just missed the answer still wants the type that was asked for.
            if was_running && !queued.is_follow_up {
                self.setup = setup;
            }
        }
        if let Some(outcome) = queued.refusal {
            if self.turn.request.is_none() {
                self.mark_turn(&queued.message);
            }
            self.turn.refuse(outcome);
            return Ok(());
        }
        if self.turn.request.is_some() {
            self.turn.conduct.steer(&queued.message);
        }
        if !queued.is_screened {
            self.unscreened.push(queued.message.clone());
        }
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
                self.turn.repetitions.clear();
                self.attempt.stage = Stage::Announced;
            }
            NoticeKind::Rejected => self.turn.ending = None,
            _ => self.turn.due_notice = None,
        }
        self.add(Message::user(&notice.text));
    }

    fn compact(&mut self, compacted: &Compacted) -> Result<(), Misplaced> {
        match Piece::assemble(&self.history, &compacted.pieces) {
            Some(messages) if history::check(&messages).is_ok() => {
                self.uncompacted.push(mem::replace(&mut self.history, messages));
            }
            _ => return Err("it leaves no valid history"),
        }
        self.spend(compacted.usage, compacted.usage.total().unwrap_or(0));
        let estimated = estimated_tokens(&self.history);
        self.size.estimated = estimated;
        self.size.measured =
            Some(Measured { tokens: compacted.after_tokens, estimated, tool_tokens: None });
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
        self.learn_from(reply);
        self.attempt.stage = Stage::Replied;
        self.attempt.tool_tokens = None;
        self.unscreened.clear();
        self.supplied.clear();
        self.ids.note(message.calls());
        self.turn.due_notice = reply.notice.clone();
        self.turn.repetitions.clear();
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
        self.size.measured = Some(Measured {
            tokens: reply.context_tokens,
            estimated: self.size.estimated,
            tool_tokens: reply.tool_tokens,
        });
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

    /// A whole answer to a last step ends the turn for the limit that made it the last.
    pub(super) fn end_with(&mut self, stop: Stop, answer: String) {
        let stop = match self.turn.last_step {
            Some(last_step) if stop != Stop::Truncated => last_step.reason,
            _ => stop,
        };
        self.turn.ending = Some(Outcome { answer: Some(answer), ..stop.into() });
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

    fn take_verdict(
        &mut self,
        objection: Option<&str>,
        rewritten: Option<&str>,
    ) -> Result<(), Misplaced> {
        let Some(Outcome { answer: Some(answer), .. }) = &mut self.turn.ending else {
            return Err("no answer waits for a check");
        };
        if let Some(text) = rewritten {
            *answer = text.into();
        }
        let answer = answer.clone();
        if rewritten.is_some() {
            self.replace_answer(rewritten);
        }
        let Some(reason) = objection else {
            self.turn.checking = Checking::Passed;
            return Ok(());
        };
        self.turn.rejection = Some(Rejection { answer, reason: reason.into() });
        self.turn.rejections += 1;
        self.turn.checking = Checking::Failed;
        Ok(())
    }
}

fn have_distinct_ids<'a>(mut calls: impl Iterator<Item = &'a ToolCall>) -> bool {
    let mut ids = BTreeSet::new();
    calls.all(|call| ids.insert(call.id()))
}
