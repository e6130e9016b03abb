//! The host's part in a turn: the looks before the first step, and the checks on each answer.

use super::{
    attempt::Failure,
    reading::Offer,
    rules::Rules,
    state::Machine,
    task::Task,
    turn::Checking,
    verdict::{Judgement, Verdict},
};
use crate::{
    message::{Message, Origin, Part, Role, Status, ToolCall, ToolResult},
    model::{ModelInfo, Response, ToolChoice},
    outcome::{Outcome, Rejection, Stop},
    record::{Notice, NoticeKind, Proposal, Record, Reply},
    wording,
};

/// The most calls that the checks can ask for about one answer.
const MAX_CHECK_CALLS: usize = 8;

impl Machine {
    /// The next first look, or the showing of them all, if the model has yet to be asked.
    pub(super) fn look(&self, rules: &Rules) -> Option<Task> {
        let turn = &self.turn;
        if turn.steps > 0 {
            return None;
        }
        if turn.looks_taken < rules.first_looks {
            return Some(Task::Look(turn.looks_taken));
        }
        if turn.unshown.is_empty() {
            return None;
        }
        let mut parts = vec![Part::text(wording::first_look(&turn.unshown, &turn.request_text()))];
        for (_, result) in &turn.unshown {
            parts.extend(result.media().iter().cloned().map(Part::from));
        }
        Some(Task::Record(Record::Looked { message: Message::new(Role::User, parts) }))
    }

    /// Whether the latest answer has yet to pass the checks.
    pub(super) fn awaits_checks(&self, rules: &Rules) -> bool {
        match self.turn.checking {
            Checking::NotBegun => rules.checks_answers,
            Checking::Calling(_) | Checking::Failed => true,
            Checking::Passed => false,
        }
    }

    /// What must be done about an answer that has yet to pass, and would end the turn as `stop`.
    pub(super) fn check(&self, answer: &str, stop: Stop, rules: &Rules) -> Task {
        if let Checking::Failed = self.turn.checking {
            return self.send_back(stop, rules);
        }
        if let Checking::Calling(results) = &self.turn.checking
            && let Some(reason) = why_uncheckable(results)
        {
            let rejection = Rejection { answer: answer.into(), reason };
            return Task::Stop(rejected(stop, Some(rejection)));
        }
        Task::Check(Judgement::of(answer))
    }

    fn send_back(&self, stop: Stop, rules: &Rules) -> Task {
        let may_retry =
            self.turn.rejections <= rules.answer_retries && self.exhausted(rules).is_none();
        if may_retry && let Some(rejection) = &self.turn.rejection {
            let text = wording::rejected(&rejection.reason);
            return Task::Record(Record::Noticed(Notice { kind: NoticeKind::Rejected, text }));
        }
        Task::Stop(self.unanswered(stop))
    }

    /// An outcome without an answer, but with the last one that was sent back.
    pub(super) fn unanswered(&self, stop: Stop) -> Outcome {
        rejected(stop, self.turn.rejection.clone())
    }

    /// The record of the first verdict that did not accept the answer, or of all accepting it.
    pub(crate) fn judge(
        &self,
        Judgement { rewritten, verdict, .. }: Judgement,
        rules: &Rules,
        model: &ModelInfo,
        at_us: u64,
    ) -> Result<Record, Failure> {
        let objection = match verdict {
            Verdict::Accept | Verdict::Rewrite(_) => None,
            Verdict::Reject(reason) => Some(reason),
            Verdict::Call(call) => return Ok(self.propose(vec![call], rules, model)),
            Verdict::Halt(halt) => return halt.into_record(at_us),
        };
        let rewritten = rewritten.map(|text| usable_answer(text, rules)).transpose()?;
        Ok(Record::Checked { objection, rewritten, at_us })
    }

    /// The latest answer, if it has passed the checks.
    pub(crate) fn passed_answer(&self) -> Option<&str> {
        let Checking::Passed = self.turn.checking else { return None };
        self.turn.ending.as_ref()?.answer.as_deref()
    }

    /// The host's calls are read as a model's would be, so that the same limits hold for them.
    pub(crate) fn propose(&self, calls: Vec<ToolCall>, rules: &Rules, model: &ModelInfo) -> Record {
        let offer = Offer {
            tools: &rules.tools,
            choice: &ToolChoice::Auto,
            model,
            shown: None,
            asked_at_us: 0,
        };
        let reply = self.read(Response::new(calls), &offer, rules, 0);
        let calls = reply.message.calls();
        let calls = calls.map(|call| ToolCall { origin: Origin::Host, ..call.clone() }).collect();
        let Reply { refusals, output_share, .. } = reply;
        Record::Proposed(Proposal { calls, refusals, output_share })
    }
}

fn usable_answer(text: String, rules: &Rules) -> Result<String, Failure> {
    let mistake =
        |problem: &str| Failure::Mistake(format!("a check rewrote the answer, but {problem}"));
    if text.trim().is_empty() {
        return Err(mistake("left it blank"));
    }
    let Some(answer_type) = &rules.answer else { return Ok(text) };
    answer_type.read(&text).map_err(|problems| mistake(&problems.join("; ")))
}

/// Why the checks will reach no verdict, going by the results of their calls.
fn why_uncheckable(results: &[ToolResult]) -> Option<String> {
    let last = results.last()?;
    // The model can do nothing about a call that was not allowed, so it is not asked again.
    if matches!(last.status(), Status::Denied | Status::Skipped) {
        return Some(wording::could_not_check(last));
    }
    if results.len() > MAX_CHECK_CALLS {
        return Some(wording::NO_VERDICT.into());
    }
    None
}

/// A limit that the turn had already reached stays its reason.
fn rejected(stop: Stop, rejection: Option<Rejection>) -> Outcome {
    let stop = if stop == Stop::Answered { Stop::Rejected } else { stop };
    Outcome { rejection: rejection.map(Box::new), ..stop.into() }
}
