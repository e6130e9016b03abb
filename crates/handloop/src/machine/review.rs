//! Whether a call may run, when several hooks have a say.

use super::{attempt::Failure, halt::Halt, open_calls::Slot};
use crate::{
    message::{Status, ToolCall, ToolResult},
    record::{Hold, Record},
    tool::Effect,
    wording,
};

/// Whether a call may run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// It may.
    Allow,
    /// It may not, for this reason, which the model reads.
    Deny(String),
    /// Pause the run, before any call of the step has run, until the host
    /// [decides](crate::Run::held).
    Ask,
    /// The same, with a [reason](crate::HeldCall::reason) for the person who decides. An approval
    /// holds for that reason alone, so the call is held again if the reason has changed by then.
    AskBecause(String),
    /// It may not, and the turn goes no further.
    Halt(Halt),
}

/// A call that the hooks are being asked about.
#[derive(Debug)]
pub(crate) struct Review {
    pub(crate) call: ToolCall,
    pub(crate) effect: Effect,
    pub(crate) is_approved: bool,
    approved_reasons: Vec<Option<String>>,
    is_amended: bool,
    has_started: bool,
    permission: Permission,
    at_us: u64,
}

impl Review {
    pub(super) fn new(slot: &Slot, call: ToolCall, effect: Effect, at_us: u64) -> Self {
        Self {
            call,
            effect,
            is_approved: slot.is_approved,
            approved_reasons: slot.approved_reasons.clone(),
            is_amended: slot.amendment.is_some(),
            has_started: !slot.starts.is_empty(),
            permission: Permission::Allow,
            at_us,
        }
    }

    /// Takes a hook's answer. `Deny` and `Halt` beat asking, and asking beats `Allow`.
    pub(crate) fn hear(&mut self, permission: Permission) {
        if self.is_settled() {
            return;
        }
        match (&mut self.permission, permission) {
            (_, Permission::Allow) | (Permission::AskBecause(_), Permission::Ask) => {}
            (Permission::AskBecause(reasons), Permission::AskBecause(reason)) => {
                *reasons = format!("{reasons}\n{reason}");
            }
            (so_far, permission) => *so_far = permission,
        }
    }

    /// Whether no further hook could change the result.
    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.permission, Permission::Deny(_) | Permission::Halt(_))
    }

    pub(crate) fn into_record(self) -> Result<Record, Failure> {
        let Self { call, at_us, .. } = self;
        let allowed = || Record::Allowed { call: call.id.clone() };
        // What the host approved is the call as it was described then.
        let ask = |reason| {
            if self.approved_reasons.contains(&reason) {
                return allowed();
            }
            let amended = self.is_amended.then(|| call.clone());
            let (call, hold) = (call.id.clone(), Hold::Approval);
            Record::Held { call, hold, reason, form: None, amended, at_us }
        };
        let record = match self.permission {
            Permission::Halt(halt) => halt.into_record(at_us)?,
            Permission::Deny(reason) if self.has_started => {
                let text = wording::not_repeated(&reason);
                Record::settled(ToolResult::new(&call, Status::Interrupted, text), at_us)
            }
            Permission::Deny(reason) => {
                let result = ToolResult::new(&call, Status::Denied, wording::denied(&reason));
                Record::settled(result, at_us)
            }
            Permission::Ask => ask(None),
            Permission::AskBecause(reason) => ask(Some(reason)),
            Permission::Allow => allowed(),
        };
        Ok(record)
    }
}
