//! What a client sends to a run. Workflow histories store these, so their serde form is for ever.
//!
//! An activity can run twice, so applying a command again must change nothing.

use handloop::{Change, Media, Message, Record, Run, ToolOutput, Value, serde_json};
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
        decision: Decision,
    },
    Cancel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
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
                    let _ = decision.apply(run, &call);
                }
            }
            Self::Cancel => run.handle().cancel(),
        }
    }
}

impl Decision {
    pub(crate) fn apply(self, run: &mut Run, call: &str) -> Result<(), handloop::Error> {
        match self {
            Self::Approve => run.approve(call),
            Self::ApproveWith { arguments } => run.approve_with(call, arguments),
            Self::Fill { answers } => run.fill(call, answers),
            Self::Fail { message } => run.fail(call, &message),
            Self::Deny { reason } => run.deny(call, &reason),
            Self::Supply { text, media, data, ends_run, changes } => {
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
                run.supply(call, if ends_run { output.ending_run() } else { output })
            }
        }
    }
}

impl From<ToolOutput> for Decision {
    fn from(output: ToolOutput) -> Self {
        Self::Supply {
            text: output.as_text().into(),
            media: output.media().into(),
            data: output.data().cloned(),
            ends_run: output.ends_run(),
            changes: output.changes().into(),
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
