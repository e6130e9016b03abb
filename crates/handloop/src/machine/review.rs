//! Whether a call may run, when several hooks have a say.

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
}

/// A call that the hooks are being asked about.
#[derive(Debug)]
pub(crate) struct Review {
    pub(crate) call: ToolCall,
    pub(crate) effect: Effect,
    permission: Permission,
    at_us: u64,
}

impl Review {
    pub(super) fn new(call: ToolCall, effect: Effect, at_us: u64) -> Self {
        Self { call, effect, permission: Permission::Allow, at_us }
    }

    /// Takes a hook's answer. `Deny` beats `Ask`, and `Ask` beats `Allow`.
    pub(crate) fn hear(&mut self, permission: Permission) {
        if !self.is_settled() && permission != Permission::Allow {
            self.permission = permission;
        }
    }

    /// Whether no further hook could change the result.
    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.permission, Permission::Deny(_))
    }

    pub(crate) fn into_record(self) -> Record {
        let Self { call, at_us, .. } = self;
        match self.permission {
            Permission::Allow => Record::Allowed { call: call.id },
            Permission::Ask => Record::Held { call: call.id, hold: Hold::Approval, at_us },
            Permission::Deny(reason) => {
                let result = ToolResult::new(&call, Status::Denied, wording::denied(&reason));
                Record::settled(result, at_us)
            }
        }
    }
}
