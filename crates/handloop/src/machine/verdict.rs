//! What becomes of an answer, when several checks have a say.

use super::halt::Halt;
use crate::message::ToolCall;

/// What a [`Check`](crate::Check) makes of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It may stand.
    Accept,
    /// It may not. The model reads this reason, so say what to do next.
    Reject(String),
    /// Make this call, and then ask again. It is approved and recorded like any other, and its
    /// result is in [`Run::turn_calls`](crate::Run::turn_calls). The model does not see it.
    Call(ToolCall),
    /// This stands in its place, for the checks that follow, in the outcome and in the history. It
    /// must not be blank, and must fit the answer's type if there is one.
    Rewrite(String),
    /// It may not stand, and the turn goes no further. It leaves the history.
    Halt(Halt),
}

/// An answer on its way through the checks.
#[derive(Debug)]
pub(crate) struct Judgement {
    original: String,
    pub(super) rewritten: Option<String>,
    pub(super) verdict: Verdict,
}

impl Judgement {
    pub(super) fn of(answer: &str) -> Self {
        Self { original: answer.into(), rewritten: None, verdict: Verdict::Accept }
    }

    /// The answer as the checks so far have left it.
    pub(crate) fn text(&self) -> &str {
        self.rewritten.as_ref().unwrap_or(&self.original)
    }

    pub(crate) fn hear(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Rewrite(text) => {
                self.rewritten = Some(text).filter(|text| *text != self.original)
            }
            verdict => self.verdict = verdict,
        }
    }

    /// Whether no further check is asked.
    pub(crate) fn is_settled(&self) -> bool {
        self.verdict != Verdict::Accept
    }
}
