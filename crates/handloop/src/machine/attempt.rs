//! What the machine remembers only during one call of `Loop::step`.
//!
//! None of it is a record, since after a crash or an error the right thing is to try afresh.

use std::sync::Arc;

use crate::{
    message::Message,
    model::{AnyModel, ModelError, ModelErrorKind, ModelInfo, Settings, ToolChoice},
    record::Record,
    support::cause::Cause,
    tool::Toolbox,
};

/// Each compaction halves the history, so these are enough for one that is thirty times too large.
const OVERFLOW_RETRIES: u32 = 5;

/// What came of a task, where that leaves no record.
#[derive(Debug)]
pub(crate) enum Report {
    /// The hooks have prepared the step.
    Prepared(Arc<Prepared>, Timing),
    /// The `after_step` hooks have let the turn go on.
    StepSeen,
    /// The checks have asked for one call too many.
    OutOfCheckCalls,
    /// This model, which a hook may have chosen, gave no response.
    NoResponse(ModelError, ModelInfo),
    /// A compaction made the history smaller.
    Shrunk,
    /// A compaction did not, or there is no compactor.
    NotShrunk,
    /// A compaction was cut short by a hook, a cancel or the deadline, and that ends the turn.
    Halted,
    /// The compactor or a hook failed, or chose something impossible.
    Failed(Failure),
    /// A tool failed fatally.
    ToolFailed,
}

/// Why a turn cannot go on for now.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    NoPrompt,
    /// The run has a budget of money, and a response came without a cost.
    Unpriced,
    Model(ModelError),
    /// A hook or a compactor chose something impossible, which this describes.
    Mistake(String),
    /// A hook or a check could not decide.
    Hook(Cause),
}

impl From<Failure> for Report {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What hooks changed for one step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) model: Option<AnyModel>,
    pub(crate) instructions: Option<String>,
    pub(crate) settings: Option<Settings>,
    pub(crate) messages: Option<Vec<Message>>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) tool_choice: ToolChoice,
}

/// A step as the hooks have left it.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) changes: Changes,
    pub(super) tools: Toolbox,
    /// What is known about the model that will be asked.
    pub(crate) model: ModelInfo,
}

/// Why the hooks are asked to prepare a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Timing {
    /// Whether a limit allows the step depends on the tools that they offer.
    Ahead,
    ForRequest,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Attempt {
    pub(super) stage: Stage,
    /// It holds until a record changes what would be sent.
    pub(super) prepared: Option<Arc<Prepared>>,
    /// The size of the tools that the hooks last chose for the coming request.
    pub(super) tool_tokens: Option<u64>,
    /// Whether the model has said which tool the prepared step needs.
    pub(super) has_chosen: bool,
    pub(super) has_failed_tool: bool,
    pub(super) is_out_of_check_calls: bool,
    overflows: u32,
}

/// How far the step's one request has come.
#[derive(Clone, Debug, Default)]
pub(super) enum Stage {
    #[default]
    Undecided,
    /// The request will be made, and nothing but a compaction comes before it.
    Decided,
    /// The compactor has had its chance.
    Compacted,
    /// The model refused the request for its size, and a smaller one may be tried.
    Overflowed(ModelError, ModelInfo),
    Failed(Failure),
    Replied,
    /// The reply came in an earlier attempt, which left its calls open.
    RepliedEarlier,
}

impl Attempt {
    /// Whether a request has been decided on, and has yet to be answered.
    pub(super) fn is_asking(&self) -> bool {
        matches!(self.stage, Stage::Decided | Stage::Compacted | Stage::Overflowed(..))
    }

    pub(super) fn has_reply(&self) -> bool {
        matches!(self.stage, Stage::Replied | Stage::RepliedEarlier)
    }

    pub(super) fn note(&mut self, record: &Record) {
        match record {
            Record::Queued { .. } | Record::Screened { .. } | Record::Spent { .. } => {}
            Record::Chose { .. } => self.has_chosen = true,
            _ => (self.prepared, self.has_chosen) = (None, false),
        }
    }

    pub(super) fn hear(&mut self, report: Report) {
        match report {
            Report::Prepared(prepared, timing) => {
                self.tool_tokens = Some(prepared.tools.estimated_tokens());
                self.prepared = Some(prepared);
                if timing == Timing::ForRequest && !self.is_asking() {
                    self.stage = Stage::Decided;
                }
            }
            Report::OutOfCheckCalls => self.is_out_of_check_calls = true,
            Report::NoResponse(error, model) => self.hear_error(error, model),
            Report::Shrunk => self.stage = Stage::Compacted,
            Report::NotShrunk => {
                self.stage = match &self.stage {
                    // The same request would be refused again.
                    Stage::Overflowed(error, _) => Stage::Failed(Failure::Model(error.clone())),
                    _ => Stage::Compacted,
                };
            }
            Report::Halted | Report::StepSeen => {}
            Report::Failed(failure) => self.stage = Stage::Failed(failure),
            Report::ToolFailed => self.has_failed_tool = true,
        }
    }

    fn hear_error(&mut self, error: ModelError, model: ModelInfo) {
        if error.kind() == ModelErrorKind::ContextOverflow && self.overflows < OVERFLOW_RETRIES {
            self.overflows += 1;
            self.stage = Stage::Overflowed(error, model);
        } else {
            self.stage = Stage::Failed(Failure::Model(error));
        }
    }
}
