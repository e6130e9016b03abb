//! The host's say over calls that wait for it.

use crate::{
    Error, ErrorKind, HeldCall, Hold, Record, Run, Status, ToolCall, ToolOutput, ToolResult,
    output::{self, Share},
    wording,
};

impl Run {
    /// The calls that wait for the host, those of sub-agents included. [Approve](Self::approve),
    /// [deny](Self::deny) or [supply](Self::supply) each, then run again.
    pub fn held(&self) -> impl Iterator<Item = HeldCall> + use<> {
        self.machine.held().into_iter()
    }

    /// Lets a held call run, with the name and arguments that are on record for it.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn approve(&mut self, call_id: &str) -> Result<(), Error> {
        self.decide(call_id, |call, _, _| Record::Allowed { call: call.id.clone() })
    }

    /// Refuses a held call, for a reason that the model reads.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn deny(&mut self, call_id: &str, reason: &str) -> Result<(), Error> {
        self.decide(call_id, |call, hold, _| {
            let result = match hold {
                Hold::Interrupted => {
                    ToolResult::new(call, Status::Interrupted, wording::not_repeated(reason))
                }
                _ => ToolResult::new(call, Status::Denied, wording::denied(reason)),
            };
            Record::settled(result, 0)
        })
    }

    /// Gives a held call its output without running the tool: a person's reply, or the result of
    /// work done elsewhere. The output budget applies.
    ///
    /// # Errors
    /// If no call with that id is held.
    pub fn supply(&mut self, call_id: &str, output: impl Into<ToolOutput>) -> Result<(), Error> {
        self.decide(call_id, |call, _, share| {
            output::finished(call, Status::Ok, output.into(), share.bytes(None), 0)
        })
    }

    /// A sub-agent's call has a path for its id, and the decision is nested along that path.
    fn decide(
        &mut self,
        id: &str,
        record: impl FnOnce(&ToolCall, Hold, Share) -> Record,
    ) -> Result<(), Error> {
        let not_held =
            || Error::new(ErrorKind::Decision, format!("no call with the id {id:?} is held"));
        let HeldCall { call, hold, .. } =
            self.held().find(|it| it.id == id).ok_or_else(not_held)?;
        let mut path: Vec<_> = id.split('/').collect();
        path.pop();
        let mut step = self.machine.step.as_ref();
        for outer in &path {
            step = step.and_then(|step| step.child(outer)?.0.step.as_ref());
        }
        let record = record(&call, hold, step.ok_or_else(not_held)?.output_share);
        let nest =
            |inner, outer: &&str| Record::Nested { call: (*outer).into(), record: Box::new(inner) };
        self.record(path.iter().rev().fold(record, nest));
        Ok(())
    }
}
