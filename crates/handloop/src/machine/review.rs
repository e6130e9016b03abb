//! Whether a call may run, when several hooks have a say.

use super::{open_calls::Slot, output, rules::Rules};
use crate::{
    message::{Status, ToolCall, ToolResult},
    record::{Hold, Record, Share},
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
    /// Pause the run, before any call of the step has run, until the host [decides](crate::Run::held).
    ///
    /// The text is a [reason](crate::HeldCall::reason) for the person who decides, and may be empty. An
    /// approval holds for that reason alone, so the call is held again if the reason has changed by then.
    Ask(String),
}

/// A call that the hooks are being asked about.
#[derive(Debug)]
pub(crate) struct Review {
    pub(crate) call: ToolCall,
    pub(crate) effect: Effect,
    pub(crate) is_approved: bool,
    approved_reasons: Vec<Option<String>>,
    is_amended: bool,
    /// Whether it may have had effects already.
    has_started: bool,
    output_bytes: usize,
    permission: Permission,
}

impl Review {
    /// A call of the host's own, which needs nobody's approval.
    pub(crate) fn for_host(call: ToolCall, effect: Effect, output_bytes: usize) -> Self {
        Self {
            call,
            effect,
            is_approved: true,
            approved_reasons: Vec::new(),
            is_amended: false,
            has_started: false,
            output_bytes,
            permission: Permission::Allow,
        }
    }

    /// Fails if the host has approved the call with arguments that do not fit.
    pub(super) fn of(slot: &Slot, share: Share, rules: &Rules) -> Result<Self, String> {
        let mut call = slot.call.clone();
        if let Some(arguments) = &slot.amendment {
            call.arguments = arguments.clone();
            check_arguments(&call, rules)?;
        }
        Ok(Self {
            effect: rules.effect(call.name()),
            call,
            is_approved: !slot.approved_reasons.is_empty(),
            approved_reasons: slot.approved_reasons.clone(),
            is_amended: slot.amendment.is_some(),
            has_started: !slot.starts.is_empty(),
            output_bytes: share.bytes(None),
            permission: Permission::Allow,
        })
    }

    /// Takes a hook's answer. `Deny` beats `Ask`, and `Ask` beats `Allow`.
    pub(crate) fn hear(&mut self, permission: Permission) {
        match (&mut self.permission, permission) {
            (Permission::Deny(_), _) | (_, Permission::Allow) => {}
            (Permission::Ask(reasons), Permission::Ask(reason)) => {
                *reasons = format!("{reasons}\n{reason}").trim_matches('\n').into();
            }
            (so_far, permission) => *so_far = permission,
        }
    }

    /// The call's result if a hook has denied it, which no further hook could change.
    pub(crate) fn denial(&self) -> Option<ToolResult> {
        let Permission::Deny(reason) = &self.permission else { return None };
        Some(denial(&self.call, reason, self.has_started, self.output_bytes))
    }

    pub(crate) fn into_record(self, at_us: u64) -> Record {
        if let Some(result) = self.denial() {
            return Record::settled(result, at_us);
        }
        let allowed = Record::Allowed { call: self.call.id.clone(), effect: Some(self.effect) };
        let Permission::Ask(reason) = self.permission else { return allowed };
        let reason = Some(reason).filter(|reason| !reason.is_empty());
        // What the host approved is the call as it was described then.
        if self.approved_reasons.contains(&reason) {
            return allowed;
        }
        let (call, amended) = (self.call.id.clone(), self.is_amended.then_some(self.call));
        Record::Held { call, hold: Hold::Approval, reason, form: None, amended, at_us }
    }
}

/// The result of a call that a hook or the host has refused.
pub(super) fn denial(call: &ToolCall, reason: &str, has_started: bool, bytes: usize) -> ToolResult {
    let (status, text) = if has_started {
        (Status::Interrupted, wording::not_repeated(reason))
    } else {
        (Status::Denied, wording::denied(reason))
    };
    ToolResult::new(call, status, output::cut_refusal(text, bytes))
}

fn check_arguments(call: &ToolCall, rules: &Rules) -> Result<(), String> {
    let limit = rules.max_argument_bytes;
    if call.arguments().len() > limit {
        return Err(format!("they are over the limit of {limit} bytes"));
    }
    let Some(tool) = rules.tool(call.name()) else { return Ok(()) };
    tool.check(&call.parsed_arguments()).map_err(|problems| problems.join("; "))
}
