//! What becomes of an answer, when several checks have a say.

use crate::message::ToolCall;

/// What a [check](crate::Hooks::check_answer) makes of an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It may stand.
    #[default]
    Accept,
    /// It may not. The model reads this reason, so say what to do next.
    Reject(String),
    /// Make this call, and then ask again. It is approved and recorded like any other, and its
    /// result is in [`Run::turn_calls`](crate::Run::turn_calls). The model does not see it.
    Call(ToolCall),
    /// This stands in its place: for the checks that follow, in the outcome, in the conversation and
    /// in the journal. It must not be blank, and must fit the answer's type if there is one. The check
    /// is not asked about this answer again.
    Rewrite(String),
}

/// An answer on its way through the checks.
#[derive(Debug)]
pub(crate) struct Judgement {
    original: String,
    earlier_rewriters: Vec<usize>,
    pub(super) rewritten: Option<String>,
    /// The checks that have rewritten it this time, by their place among the checks.
    pub(super) rewriters: Vec<usize>,
    /// The first objection or call.
    pub(super) verdict: Verdict,
}

impl Judgement {
    pub(super) fn of(answer: &str, earlier_rewriters: &[usize]) -> Self {
        Self {
            original: answer.into(),
            earlier_rewriters: earlier_rewriters.into(),
            rewritten: None,
            rewriters: Vec::new(),
            verdict: Verdict::Accept,
        }
    }

    /// The answer as the checks so far have left it.
    pub(crate) fn text(&self) -> &str {
        self.rewritten.as_ref().unwrap_or(&self.original)
    }

    /// Whether to ask the check at this place. An answer is stored even if it is sent back or waits
    /// for a call, so a check that could redact it is always asked.
    pub(crate) fn wants(&self, check: usize, could_rewrite: bool) -> bool {
        !self.earlier_rewriters.contains(&check)
            && (could_rewrite || self.verdict == Verdict::Accept)
    }

    pub(crate) fn hear(&mut self, check: usize, verdict: Verdict) {
        match verdict {
            Verdict::Rewrite(text) if text == self.text() => {}
            Verdict::Rewrite(text) => {
                self.rewritten = Some(text);
                self.rewriters.push(check);
            }
            verdict if self.verdict == Verdict::Accept => self.verdict = verdict,
            _ => {}
        }
    }
}
