//! The host's part in a turn: the looks before the first step, and the checks on each answer.

use super::{Machine, Task};
use crate::{
    Message, Notice, NoticeKind, Outcome, Part, Record, Role, Status, Stop, ToolCall, ToolResult,
    outcome::Rejection, rules::Rules, wording,
};

/// The most calls that the checks can ask for about one answer.
const MAX_CHECK_CALLS: usize = 8;

/// How far the first looks of a turn have come.
#[derive(Clone, Debug, Default)]
pub(super) struct Looks {
    pub(super) taken: usize,
    /// What they found, until the model has been shown it.
    pub(super) unshown: Vec<(ToolCall, ToolResult)>,
}

/// How far the checks on the latest answer have come.
#[derive(Clone, Debug, Default)]
pub(super) enum Checking {
    #[default]
    NotBegun,
    /// The results of the calls that they have asked for.
    Calling(Vec<ToolResult>),
    Passed,
    Failed,
}

impl Machine {
    /// The next first look, or the showing of them all, if the model has yet to be asked.
    pub(super) fn look(&self, rules: &Rules) -> Option<Task> {
        let looks = &self.turn.looks;
        if self.turn.steps > 0 {
            return None;
        }
        if looks.taken < rules.first_looks {
            return Some(Task::Look(looks.taken));
        }
        if looks.unshown.is_empty() {
            return None;
        }
        let request = self.turn.request.as_ref().map(Message::text).unwrap_or_default();
        let text = Part::text(wording::first_look(&looks.unshown, &request));
        let media = looks.unshown.iter().flat_map(|(_, result)| result.media()).cloned();
        let message = Message::new(Role::User, std::iter::once(text).chain(media.map(Part::from)));
        Some(Task::Record(Record::Looked { message }))
    }

    /// What must be done about the answer that would end the turn. `None` if it may stand.
    pub(super) fn check(
        &self,
        ending: &Outcome,
        rules: &Rules,
        halt: Option<Stop>,
    ) -> Option<Task> {
        let answer = ending.answer.as_ref()?;
        let give_up = |reason: &str| {
            let rejection = Rejection { answer: answer.clone(), reason: reason.into() };
            Some(self.stop_rejected(ending, Some(rejection)))
        };
        match (&self.turn.checking, halt) {
            (Checking::Passed, _) => None,
            (Checking::NotBegun, _) if !rules.checks_answers => None,
            (_, Some(halt)) => Some(self.stop_unanswered(halt)),
            (Checking::Failed, None) => Some(self.send_back(ending, rules)),
            // The model can do nothing about a call that was not allowed, so it is not asked again.
            (Checking::Calling(results), None) => match results.last() {
                Some(last) if matches!(last.status(), Status::Denied | Status::Skipped) => {
                    give_up(&wording::could_not_check(last))
                }
                _ if results.len() > MAX_CHECK_CALLS => give_up(wording::NO_VERDICT),
                _ => Some(Task::Check(answer.clone())),
            },
            (Checking::NotBegun, None) => Some(Task::Check(answer.clone())),
        }
    }

    fn send_back(&self, ending: &Outcome, rules: &Rules) -> Task {
        let may_retry = self.turn.rejections <= rules.answer_retries;
        match &self.turn.rejection {
            Some(rejection) if may_retry && self.exhausted(rules).is_none() => {
                let text = wording::rejected(&rejection.reason);
                Task::Record(Record::Noticed(Notice { kind: NoticeKind::Rejected, text }))
            }
            rejection => self.stop_rejected(ending, rejection.clone()),
        }
    }

    /// A limit that the turn had already reached stays its reason.
    fn stop_rejected(&self, ending: &Outcome, rejection: Option<Rejection>) -> Task {
        let stop = if ending.stop == Stop::Answered { Stop::Rejected } else { ending.stop };
        Task::Stop(Outcome { stop, answer: None, rejection: rejection.map(Box::new) })
    }

    /// Ends the turn without an answer, but with the last one that was sent back.
    pub(super) fn stop_unanswered(&self, stop: Stop) -> Task {
        self.stop_rejected(&stop.into(), self.turn.rejection.clone())
    }

    /// Takes the results of calls that the host asked for.
    pub(super) fn take_host_results(&mut self, results: Vec<(ToolCall, ToolResult)>) {
        match &mut self.turn.checking {
            Checking::Calling(earlier) => earlier.extend(results.into_iter().map(|pair| pair.1)),
            _ => self.turn.looks.unshown.extend(results),
        }
    }
}
