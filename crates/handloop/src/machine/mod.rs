//! All the rules of a run, with no async, clock, randomness or hash order.
//!
//! [`Machine::apply`] folds records into a state, and [`Machine::next`] names the next task. The
//! driver does the task and records what came of it. Nothing else changes the state, so a run
//! that is loaded from its records goes on exactly as the one that wrote them would have.

mod checking;
mod context;
mod fold;
mod repeats;
mod step;

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    HeldCall, Message, Notice, NoticeKind, Outcome, Record, Reply, Stop, ToolCall, Usage,
    budget::Spend, message::history::Ids, outcome::Rejection, rules::Rules, wording,
};
use checking::{Checking, Looks};
use context::Size;
use repeats::Repeats;
pub(crate) use step::OpenStep;

#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    /// Always valid: a reply with calls joins it only together with all their results.
    pub(crate) history: Vec<Message>,
    /// The reply whose calls do not all have results yet.
    pub(crate) step: Option<OpenStep>,
    /// The host's messages that have not landed, and whether each is a follow-up.
    pub(crate) queue: Vec<(Message, bool)>,
    /// Set from the end of one turn until the next begins.
    pub(crate) outcome: Option<Outcome>,
    pub(crate) ids: Ids,
    pub(crate) usage: Usage,
    pub(crate) spent: Spend,
    pub(crate) last_reply: Option<Arc<Reply>>,
    /// The keys of all the messages that were ever queued.
    keys: BTreeSet<Arc<str>>,
    size: Size,
    slowest_reply_us: u64,
    turn: Turn,
}

/// What starts afresh with each user message.
#[derive(Clone, Debug, Default)]
struct Turn {
    /// The message that began it.
    request: Option<Message>,
    /// How many calls the run had made before it.
    earlier_calls: u64,
    looks: Looks,
    steps: u32,
    /// The answer or refusal that ends the turn, once there is one.
    ending: Option<Outcome>,
    /// Why the model was told that its next reply is the last, and the step count at that time.
    closing: Option<(Stop, u32)>,
    /// What the model must still be told about its last reply.
    due: Option<Notice>,
    /// The last step's most repeated call and its count, until the model has been warned.
    repeated: Option<(Arc<str>, u32)>,
    repeats: Repeats,
    empty_in_a_row: u32,
    broken_in_a_row: u32,
    invalid_answers: u32,
    checking: Checking,
    /// The latest answer that failed a check, and how many have.
    rejection: Option<Rejection>,
    rejections: u32,
}

/// What the machine cannot know by itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Now {
    /// The run's working time so far.
    pub(crate) at_us: u64,
    /// A reason to stop at once.
    pub(crate) halt: Option<Stop>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Task {
    /// Write down what the machine decided.
    Record(Record),
    /// Ask the model, after recording `notice`.
    Ask { notice: Option<Notice>, last: bool },
    /// Ask the host's first look with this index for its calls.
    Look(usize),
    /// Ask the checks whether this answer may stand.
    Check(String),
    /// Ask the hooks whether this call may run.
    Review(ToolCall),
    /// Run these calls together.
    Execute(Vec<ToolCall>),
    /// End the turn.
    Stop(Outcome),
    /// Nothing can be done until the host acts.
    Wait(Outcome),
}

impl Machine {
    pub(crate) fn next(&self, rules: &Rules, now: Now) -> Task {
        let deliver = |index| Task::Record(Record::Delivered { index });
        let steering = self.queue.iter().position(|(_, follow_up)| !follow_up);
        let queued = steering.or((!self.queue.is_empty()).then_some(0));
        let out_of_time = rules.budget.time_us.is_some_and(|limit| now.at_us >= limit);
        let halt = now.halt.or(out_of_time.then_some(Stop::TimeBudget));

        if let Some(step) = &self.step {
            return match halt {
                Some(_) => Task::Record(step.abandon_one(now.at_us)),
                None => step.next(&rules.tools, now.at_us),
            };
        }
        if let Some(outcome) = &self.outcome {
            return queued.filter(|_| halt.is_none()).map_or(Task::Wait(outcome.clone()), deliver);
        }
        if let Some(ending) = &self.turn.ending {
            if let Some(task) = self.check(ending, rules, halt) {
                return task;
            }
            let goes_on = queued.filter(|_| ending.stop == Stop::Answered && halt.is_none());
            return goes_on.map_or_else(|| Task::Stop(ending.clone()), deliver);
        }
        if let Some(stop) = halt.or_else(|| self.exhausted(rules)) {
            return self.stop_unanswered(stop);
        }
        if let Some(notice) = &self.turn.due {
            return Task::Record(Record::Noticed(notice.clone()));
        }
        // With no turn to follow, a follow-up is the first.
        if let Some(index) = if self.history.is_empty() { queued } else { steering } {
            return deliver(index);
        }
        self.look(rules).unwrap_or_else(|| self.ask(rules, now))
    }

    /// The limit that allows no further request.
    fn exhausted(&self, rules: &Rules) -> Option<Stop> {
        let turn = &self.turn;
        if let Some((stop, _)) = turn.closing.filter(|(_, steps)| turn.steps > *steps) {
            Some(stop)
        } else if turn.steps >= rules.max_steps {
            Some(Stop::StepCap)
        } else if turn.empty_in_a_row > rules.empty_retries {
            Some(Stop::EmptyReplies)
        } else if rules.answer.is_some() && turn.invalid_answers > rules.answer_retries {
            Some(Stop::InvalidAnswer)
        } else {
            rules.budget.forbids(self.spent, self.next_request(rules))
        }
    }

    fn ask(&self, rules: &Rules, now: Now) -> Task {
        let turn = &self.turn;
        let ask = |notice, last| Task::Ask { notice, last };
        if turn.closing.is_some() || rules.tools.is_empty() {
            return ask(None, turn.closing.is_some());
        }
        let repeats = turn.repeated.as_ref().map_or(0, |(_, count)| *count);
        let stuck = rules.max_repeats.is_some_and(|max| repeats.max(turn.broken_in_a_row) >= max);
        let spent = Spend { time_us: now.at_us, ..self.spent };
        let closing = (stuck.then_some(Stop::Stuck))
            .or_else(|| rules.budget.makes_last(spent, self.next_request(rules)))
            .or((turn.steps + 1 == rules.max_steps).then_some(Stop::StepCap));

        match (closing, &turn.repeated) {
            (Some(stop), _) if rules.last_step_answers => {
                let schema = rules.answer.as_ref().map(|answer| answer.schema.as_str());
                let text = wording::last_step(
                    stop,
                    &turn.request.as_ref().map(Message::text).unwrap_or_default(),
                    schema,
                );
                ask(Some(Notice { kind: NoticeKind::LastStep(stop), text }), true)
            }
            (Some(stop @ (Stop::Stuck | Stop::CallBudget)), _) => self.stop_unanswered(stop),
            (_, Some((tool, count))) if rules.max_repeats.is_some_and(|max| count + 2 >= max) => {
                let text = wording::repetition(tool, *count);
                ask(Some(Notice { kind: NoticeKind::Repetition, text }), false)
            }
            _ => ask(None, false),
        }
    }

    /// The number of the step that comes next in this turn, from 1.
    pub(crate) fn step_number(&self) -> u32 {
        self.turn.steps + 1
    }

    /// Whether a step has ended and the turn would go on: the moment for stop conditions.
    pub(crate) fn is_between_steps(&self) -> bool {
        let going_on = self.outcome.is_none() && self.turn.ending.is_none();
        going_on && self.turn.steps > 0 && self.step.is_none()
    }

    /// Whether this is a queued message whose key has been seen.
    pub(crate) fn has_had(&self, record: &Record) -> bool {
        matches!(record, Record::Queued { key: Some(key), .. } if self.keys.contains(key))
    }

    /// The message that began this turn.
    pub(crate) fn request(&self) -> Option<&Message> {
        self.turn.request.as_ref()
    }

    /// How many calls the run had made when this turn began.
    pub(crate) fn earlier_calls(&self) -> u64 {
        self.turn.earlier_calls
    }

    /// The calls that wait for the host. One inside a sub-agent has the path to it as its id.
    pub(crate) fn held(&self) -> Vec<HeldCall> {
        self.step.iter().flat_map(OpenStep::held).collect()
    }
}
