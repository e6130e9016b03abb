//! What the machine is told, and what it answers.

use std::time::Duration;

use super::{
    attempt::Failure,
    compaction::Plan,
    order::Order,
    question::{Preparation, Question},
    review::Review,
    state::Supplied,
    verdict::Judgement,
};
use crate::{message::Message, model::ModelInfo, outcome::Outcome, record::Record};

/// What the machine cannot know from the records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now<'a> {
    /// The run's working time so far, in microseconds.
    pub(crate) at_us: u64,
    /// The loop's own model, whose window the history must fit.
    pub(crate) model: &'a ModelInfo,
    pub(crate) is_cancelled: bool,
    /// A handle's message that is not recorded until the prompt checks have seen it.
    pub(crate) letter: Option<&'a Message>,
}

/// The next thing to do. It carries all that was decided about it, so the driver only performs it.
#[derive(Debug)]
pub(crate) enum Task {
    /// Write down what the machine decided.
    Record(Record),
    /// Ask the prompt checks about a message, and fail if they take longer than `patience`.
    Screen { message: Message, patience: Option<Duration> },
    /// Ask the hooks for the tools that they have now.
    Equip,
    /// Ask the first look with this index for its calls.
    Look(usize),
    /// Ask the hooks to prepare a step.
    Prepare(Preparation),
    /// Have the history made smaller.
    Compact(Plan),
    /// Ask the model.
    Ask(Box<Question>),
    /// Ask the hooks whether a call may run.
    Review(Review),
    /// Run these calls together.
    Execute(Vec<Order>),
    /// Show the hooks a result that the host supplied.
    Revise(Box<Supplied>),
    /// Ask the hooks whether the turn may go on after its latest step.
    AfterStep,
    /// Ask the checks whether this answer may stand.
    Check(Judgement),
    /// Return to the host. The step is over, and the turn goes on with another.
    EndStep,
    /// Let the hooks clean up after a turn that has no answer, and end it.
    CleanUp(Outcome),
    /// End the turn.
    Stop(Outcome),
    /// Return to the host, since nothing can be done until it acts.
    Wait(Outcome),
    /// Return an error. The turn has not ended, and running again takes it up.
    Fail(Failure),
}
