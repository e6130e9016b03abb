//! What the machine remembers only during one call of `Loop::step`.
//!
//! None of it is a record, since after a crash or an error the right thing is to try afresh.

use crate::{
    model::{ModelError, ModelErrorKind, ModelInfo},
    support::cause::Cause,
};

/// Each compaction halves the history, so these are enough for one that is thirty times too large.
const OVERFLOW_RETRIES: u32 = 5;

/// What came of a task, where that leaves no record.
#[derive(Debug)]
pub(crate) enum Report {
    /// The tools that the hooks chose for the request take about this many tokens.
    Offered(u64),
    /// This model, which a hook may have chosen, gave no response.
    NoResponse(ModelError, ModelInfo),
    /// A compaction made the history smaller.
    Shrunk,
    /// A compaction did not, or there is no compactor.
    NotShrunk,
    /// A compaction was cut short by a cancel or the deadline, and that ends the turn.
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

#[derive(Clone, Debug, Default)]
pub(super) struct Attempt {
    pub(super) stage: Stage,
    pub(super) has_failed_tool: bool,
    /// The size of the tools that the hooks chose for the coming request, once that is known.
    pub(super) tool_tokens: Option<u64>,
    overflows: u32,
}

/// How far the step's one request has come.
#[derive(Clone, Debug, Default)]
pub(super) enum Stage {
    #[default]
    Undecided,
    /// The model has been given a notice, so the request follows whatever that added.
    Announced,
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
        matches!(self.stage, Stage::Announced | Stage::Compacted | Stage::Overflowed(..))
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed_tool || matches!(self.stage, Stage::Failed(_))
    }

    pub(super) fn has_reply(&self) -> bool {
        matches!(self.stage, Stage::Replied | Stage::RepliedEarlier)
    }

    pub(super) fn hear(&mut self, report: Report) {
        match report {
            Report::Offered(tokens) => self.tool_tokens = Some(tokens),
            Report::NoResponse(error, model) => self.hear_error(error, model),
            Report::Shrunk => self.stage = Stage::Compacted,
            Report::NotShrunk => {
                self.stage = match &self.stage {
                    // The same request would be refused again.
                    Stage::Overflowed(error, _) => Stage::Failed(Failure::Model(error.clone())),
                    _ => Stage::Compacted,
                };
            }
            Report::Halted => {}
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
