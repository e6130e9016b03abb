//! What each record does to the state.

use std::sync::Arc;

use super::{Machine, OpenStep, Turn, checking::Checking, context::LEAST_WINDOW, step::Phase};
use crate::{
    Compacted, Finish, Message, NoticeKind, Outcome, Proposal, Record, Rejection, Reply, Role,
    Status, Stop, ToolResult, Usage, answer::ANSWER_TOOL, compaction, message::history,
};

/// Why a record cannot follow those before it. Only damaged stored records give one.
pub(crate) type Misplaced = &'static str;

impl Machine {
    pub(crate) fn apply(&mut self, record: &Record) -> Result<(), Misplaced> {
        match record {
            Record::Created { .. } => Err("a run is created only once"),
            Record::Queued { .. } if self.has_had(record) => Ok(()),
            Record::Queued { message, follow_up, key } => {
                self.keys.extend(key.clone());
                self.queue.push((message.clone(), *follow_up));
                Ok(())
            }
            Record::Allowed { call } => self.open_step()?.advance(call, Phase::Allowed),
            Record::Held { call, hold, at_us } => {
                self.pass_time(*at_us);
                self.open_step()?.advance(call, Phase::Held(*hold))
            }
            Record::Started { call, effect } => {
                let first_time = self.open_step()?.start(call, *effect)?;
                self.spent.calls += u64::from(first_time);
                Ok(())
            }
            Record::Finished { result, answer, at_us, .. } => {
                self.pass_time(*at_us);
                self.finish(result, answer.as_deref())
            }
            Record::Nested { call, record } => {
                let more = self.open_step()?.nest(call, record)?;
                self.spend(record.usage(), more.tokens);
                self.spent.calls += more.calls;
                Ok(())
            }
            _ if self.step.is_some() => Err("a call before it has no result"),
            Record::Compacted(compacted) => self.compact(compacted),
            Record::Reopened {} => {
                self.outcome = None;
                // A check whose call was cut short by the stop begins again.
                if let Checking::Calling(results) = &mut self.turn.checking {
                    results.clear();
                }
                Ok(())
            }
            Record::Imported { messages } => {
                history::check(messages).or(Err("its messages are not a valid history"))?;
                self.turn.request = messages.iter().rfind(|it| it.role() == Role::User).cloned();
                for message in messages {
                    self.ids.note(message.calls());
                    self.add(message.clone());
                }
                self.turn.earlier_calls = self.ids.count();
                Ok(())
            }
            Record::Observed { message } => self.add_from_host(message.clone()),
            Record::Proposed(proposal) => self.propose(proposal),
            Record::Looked { message } => {
                self.turn.looks.unshown.clear();
                self.add_from_host(message.clone())
            }
            Record::Checked { objection, at_us } => {
                self.pass_time(*at_us);
                self.judge(objection.as_deref())
            }
            Record::Prompted { message } => {
                self.begin_turn();
                self.add_from_host(message.clone())
            }
            Record::Delivered { index } if *index >= self.queue.len() => {
                Err("no such message is queued")
            }
            Record::Delivered { index } => {
                if self.outcome.is_some() || self.turn.ending.is_some() {
                    self.begin_turn();
                }
                let (message, _) = self.queue.remove(*index);
                self.add_from_host(message)
            }
            Record::Noticed(notice) => {
                match notice.kind {
                    NoticeKind::LastStep(stop) => self.turn.closing = Some((stop, self.turn.steps)),
                    NoticeKind::Repetition => self.turn.repeated = None,
                    NoticeKind::Rejected => self.turn.ending = None,
                    _ => self.turn.due = None,
                }
                self.add(Message::user(&notice.text));
                Ok(())
            }
            Record::Replied(reply) => {
                let mut ids = std::collections::BTreeSet::new();
                if reply.message.results().next().is_some()
                    || !reply.message.calls().all(|it| ids.insert(it.id()))
                {
                    return Err("its message holds a result, or two calls with one id");
                }
                self.count(reply);
                self.take(reply);
                Ok(())
            }
            Record::Stopped { outcome, at_us } => {
                self.pass_time(*at_us);
                self.outcome = Some(outcome.clone());
                Ok(())
            }
        }
    }

    fn open_step(&mut self) -> Result<&mut OpenStep, Misplaced> {
        self.step.as_mut().ok_or("no call is open")
    }

    fn begin_turn(&mut self) {
        self.turn = Turn { earlier_calls: self.ids.count(), ..Turn::default() };
        self.outcome = None;
    }

    fn pass_time(&mut self, at_us: u64) {
        self.spent.time_us = self.spent.time_us.max(at_us);
    }

    fn add(&mut self, message: Message) {
        self.size.estimated += message.estimated_tokens();
        self.history.push(message);
    }

    fn add_from_host(&mut self, message: Message) -> Result<(), Misplaced> {
        history::check(std::slice::from_ref(&message)).or(Err("its message cannot stand alone"))?;
        self.turn.request.get_or_insert_with(|| message.clone());
        self.add(message);
        Ok(())
    }

    fn spend(&mut self, usage: Usage, tokens: u64) {
        self.usage += usage;
        self.spent.tokens = self.spent.tokens.saturating_add(tokens);
        self.spent.cost = self.usage.cost().unwrap_or(0.0);
    }

    fn compact(&mut self, compacted: &Compacted) -> Result<(), Misplaced> {
        let messages = compaction::assemble(&self.history, &compacted.pieces);
        self.history =
            messages.filter(|it| history::check(it).is_ok()).ok_or("it leaves no valid history")?;
        self.spend(compacted.usage, compacted.usage.total().unwrap_or(0));
        self.size.estimated = self.history.iter().map(Message::estimated_tokens).sum();
        self.size.measured = Some((compacted.after_tokens, self.size.estimated));
        if let Some(model) =
            compacted.too_large_for.clone().filter(|_| compacted.before_tokens >= LEAST_WINDOW)
        {
            self.size.too_large = Some((model, compacted.before_tokens));
        }
        Ok(())
    }

    /// Adds a reply to the totals.
    fn count(&mut self, reply: &Arc<Reply>) {
        self.pass_time(reply.at_us);
        self.spend(reply.usage, reply.context_tokens);
        self.slowest_reply_us = self.slowest_reply_us.max(reply.took_us);
        self.size.estimated += reply.message.estimated_tokens();
        self.size.measured = Some((reply.context_tokens, self.size.estimated));
        self.last_reply = Some(reply.clone());

        let turn = &mut self.turn;
        let has_calls = reply.message.calls().next().is_some();
        let fault = reply.notice.as_ref().map(|notice| notice.kind).filter(|_| !has_calls);
        let is_empty = fault == Some(NoticeKind::EmptyReply);
        turn.empty_in_a_row = if is_empty { turn.empty_in_a_row + 1 } else { 0 };
        let is_broken = matches!(fault, Some(NoticeKind::BrokenCall | NoticeKind::Runaway));
        turn.broken_in_a_row = if is_broken { turn.broken_in_a_row + 1 } else { 0 };
        turn.invalid_answers += u32::from(fault == Some(NoticeKind::InvalidAnswer));
        turn.steps = turn.steps.saturating_add(1);
    }

    /// Opens a reply's calls, or takes it as the answer.
    fn take(&mut self, reply: &Arc<Reply>) {
        self.ids.note(reply.message.calls());
        self.turn.due = reply.notice.clone();
        self.turn.repeated = None;
        self.step = OpenStep::of_reply(reply);
        if self.step.is_none() && !reply.message.parts().is_empty() {
            self.history.push(reply.message.clone());
        }
        let answer = || reply.answer.clone().unwrap_or_else(|| reply.message.text());
        match reply.finish {
            Finish::Refused | Finish::ContentFilter => {
                self.turn.ending = Some(Stop::Refused.into())
            }
            _ if self.step.is_some() || reply.notice.is_some() => {}
            Finish::Unfinished => {}
            Finish::Truncated => self.end_with(Stop::Truncated, answer()),
            _ => self.end_with(Stop::Answered, answer()),
        }
    }

    fn end_with(&mut self, stop: Stop, answer: String) {
        let stop = self.turn.closing.map_or(stop, |(limit, _)| limit);
        self.turn.ending = Some(Outcome { stop, answer: Some(answer), rejection: None });
        self.turn.checking = Checking::NotBegun;
    }

    /// Opens the host's calls. With an answer waiting they are a check's, and otherwise a look's.
    fn propose(&mut self, proposal: &Proposal) -> Result<(), Misplaced> {
        let mut ids = std::collections::BTreeSet::new();
        if !proposal.calls.iter().all(|call| ids.insert(call.id())) {
            return Err("it holds two calls with one id");
        }
        match (&self.turn.ending, &self.turn.checking) {
            (None, _) => self.turn.looks.taken += 1,
            (Some(_), Checking::Calling(_)) => {}
            (Some(_), _) => self.turn.checking = Checking::Calling(Vec::new()),
        }
        self.ids.note(&proposal.calls);
        self.step = OpenStep::of_proposal(proposal);
        Ok(())
    }

    fn judge(&mut self, objection: Option<&str>) -> Result<(), Misplaced> {
        let answer = self.turn.ending.as_ref().and_then(|ending| ending.answer.clone());
        let answer = answer.ok_or("no answer waits for a check")?;
        let Some(reason) = objection else {
            self.turn.checking = Checking::Passed;
            return Ok(());
        };
        self.turn.checking = Checking::Failed;
        self.turn.rejection = Some(Rejection { answer, reason: reason.into() });
        self.turn.rejections += 1;
        Ok(())
    }

    fn finish(&mut self, result: &ToolResult, answer: Option<&str>) -> Result<(), Misplaced> {
        self.open_step()?.finish(result, answer)?;
        let invalid = result.name() == ANSWER_TOOL && result.status() == Status::Failed;
        self.turn.invalid_answers += u32::from(invalid);

        let Some(step) = self.step.take_if(|step| step.is_complete()) else { return Ok(()) };
        let Some(message) = step.message.clone() else {
            let results = step.results().map(|(call, result)| (call.clone(), result.clone()));
            self.take_host_results(results.collect());
            return Ok(());
        };
        self.turn.repeated = self.turn.repeats.observe(step.results());
        self.history.push(message);
        self.add(Message::new(Role::Tool, step.results().map(|(_, result)| result.clone())));
        if let Some(answer) = step.into_answer() {
            self.end_with(Stop::Answered, answer);
        }
        Ok(())
    }
}
