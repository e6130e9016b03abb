//! What a held call needs, and from whom.

use handloop::{Form, HeldCall, Hold, Record, Run};

use crate::client_tool;

const INTERRUPTED: &str =
    "This was interrupted, and may have had its effect. Approving runs it again.";

#[derive(Clone, Debug)]
pub(crate) struct Wait {
    pub(crate) held: HeldCall,
    /// It names this one time that the call is held. An old approval, sent again, must not
    /// also approve running the call a second time after a crash.
    pub(crate) ticket: String,
    pub(crate) need: Need,
}

#[derive(Clone, Debug)]
pub(crate) enum Need {
    Approval {
        reason: Option<String>,
    },
    Answers(Form),
    /// The result of a client's tool.
    Result,
    /// Nothing that the client can give.
    Host,
}

impl Wait {
    pub(crate) fn all(run: &Run, is_for_client: &dyn Fn(&HeldCall) -> bool) -> Vec<Self> {
        let mut waits = Vec::new();
        for held in run.held() {
            let times = run.records().iter().filter(|record| holds(record, held.id())).count();
            let need = if client_tool::is_waiting(&held) {
                Need::Result
            } else if is_for_client(&held) {
                need_of(&held)
            } else {
                Need::Host
            };
            let ticket = format!("{}:{}:{times}", need.name(), held.id());
            waits.push(Self { held, ticket, need });
        }
        waits
    }
}

impl Need {
    /// A ticket begins with this, so that a reply to it can be read before the journal is.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Approval { .. } => "approval",
            Self::Answers(_) => "form",
            Self::Result => "result",
            Self::Host => "host",
        }
    }
}

fn need_of(held: &HeldCall) -> Need {
    if let Some(form) = held.form() {
        return Need::Answers(form.clone());
    }
    match held.hold() {
        Hold::Approval => Need::Approval { reason: held.reason().map(String::from) },
        Hold::Interrupted => Need::Approval { reason: Some(INTERRUPTED.into()) },
        _ => Need::Host,
    }
}

/// Whether the record holds the call. The id of a sub-agent's call is a path.
fn holds(record: &Record, id: &str) -> bool {
    match (record, id.split_once('/')) {
        (Record::Held { call, .. }, None) => **call == *id,
        (Record::Nested { call, record, .. }, Some((outer, inner))) => {
            **call == *outer && holds(record, inner)
        }
        _ => false,
    }
}

/// What the model reads when a person refuses a call.
pub(crate) fn refusal(reason: Option<&str>) -> String {
    match reason {
        Some(reason) if !reason.trim().is_empty() => format!("The user said: {reason}"),
        _ => "The user said no.".into(),
    }
}
