//! What a client sends to a run. Workflow histories store these, so their serde form is for ever.
//!
//! An activity can run twice, so applying a command again must change nothing.

use handloop::{Change, Decision, Media, Message, Record, Run, ToolOutput, Value, serde_json};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Command {
    /// Only starts the workflow.
    Start,
    /// Take up a turn that was cancelled or failed, unless that was done after the first `seen` records.
    Resume {
        seen: usize,
    },
    Steer {
        key: String,
        message: Message,
    },
    FollowUp {
        key: String,
        message: Message,
    },
    /// Decide a call as it was held when the run had `seen` records.
    Decide {
        call: String,
        seen: usize,
        decision: SentDecision,
    },
    Cancel,
}

/// A [`Decision`] in the form that is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SentDecision {
    Approve,
    Deny {
        reason: String,
    },
    Supply {
        text: String,
        media: Vec<Media>,
        data: Option<Value>,
        ends_run: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<Change>,
    },
    ApproveWith {
        arguments: Value,
    },
    Fill {
        answers: Value,
    },
    Fail {
        message: String,
    },
}

impl Command {
    /// Its bytes in a payload.
    pub(crate) fn size(&self) -> usize {
        serde_json::to_vec(self).map_or(0, |json| json.len())
    }

    pub(crate) fn is_message(&self) -> bool {
        matches!(self, Self::Steer { .. } | Self::FollowUp { .. })
    }

    pub(crate) fn apply(self, run: &mut Run) {
        match self {
            Self::Start => {}
            Self::Resume { seen } => {
                if !since(run, seen).any(|record| matches!(record, Record::Reopened { .. })) {
                    run.reopen();
                }
            }
            Self::Steer { key, message } => run.handle().with_key(key).steer(message),
            Self::FollowUp { key, message } => run.handle().with_key(key).follow_up(message),
            Self::Decide { call, seen, decision } => {
                // If it was held again, it ran in between, and approving that would repeat a write.
                if !since(run, seen).any(|record| holds(record, &call)) {
                    // Of two decisions on one call, the second finds it held no more.
                    let _ = run.decide(&call, decision.into());
                }
            }
            Self::Cancel => run.handle().cancel(),
        }
    }
}

impl SentDecision {
    /// `None` for a kind of decision that is newer than this crate.
    pub(crate) fn of(decision: Decision) -> Option<Self> {
        Some(match decision {
            Decision::Approve => Self::Approve,
            Decision::ApproveWith(arguments) => Self::ApproveWith { arguments },
            Decision::Fill(answers) => Self::Fill { answers },
            Decision::Fail(message) => Self::Fail { message },
            Decision::Deny(reason) => Self::Deny { reason },
            Decision::Supply(output) => Self::Supply {
                text: output.as_text().into(),
                media: output.media().into(),
                data: output.data().cloned(),
                ends_run: output.ends_run(),
                changes: output.changes().into(),
            },
            _ => return None,
        })
    }
}

impl From<SentDecision> for Decision {
    fn from(sent: SentDecision) -> Self {
        match sent {
            SentDecision::Approve => Self::Approve,
            SentDecision::ApproveWith { arguments } => Self::ApproveWith(arguments),
            SentDecision::Fill { answers } => Self::Fill(answers),
            SentDecision::Fail { message } => Self::Fail(message),
            SentDecision::Deny { reason } => Self::Deny(reason),
            SentDecision::Supply { text, media, data, ends_run, changes } => {
                let mut output = ToolOutput::text(text);
                for file in media {
                    output = output.with_media(file);
                }
                for change in changes {
                    output = output.with_change(change);
                }
                if let Some(data) = data {
                    output = output.with_data(data);
                }
                Self::Supply(if ends_run { output.ending_run() } else { output })
            }
        }
    }
}

fn since(run: &Run, seen: usize) -> impl Iterator<Item = &Record> {
    run.records().iter().skip(seen)
}

/// Whether the record holds the call with this id, which for a sub-agent's call is a path.
fn holds(record: &Record, id: &str) -> bool {
    match (record, id.split_once('/')) {
        (Record::Held { call, .. }, None) => **call == *id,
        (Record::Nested { call, record, .. }, Some((outer, inner))) => {
            **call == *outer && holds(record, inner)
        }
        _ => false,
    }
}
