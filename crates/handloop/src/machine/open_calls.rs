//! The calls of one reply or proposal, from being proposed until each has its result.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    message::{Message, Status, ToolCall, ToolResult},
    record::{Hold, Proposal, Reply, Share},
    tool::{Effect, FilledForm, Form},
    wording,
};

/// Why a record cannot follow those before it. Only damaged stored records give one.
pub(crate) type Misplaced = &'static str;

#[derive(Clone, Debug)]
pub(super) struct OpenCalls {
    /// The reply that made the calls. The host's calls have none, and stay out of the history.
    pub(super) message: Option<Message>,
    pub(super) output_share: Share,
    slots: Vec<Slot>,
    /// Every call before this one has its result.
    first_open: usize,
}

/// One call, and how far it has come.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub(super) call: ToolCall,
    pub(super) phase: Phase,
    /// The effect with which it started, each time that it did.
    pub(super) starts: Vec<Effect>,
    /// Whether the host has decided a call of its sub-agent since then.
    pub(super) is_decided_inside: bool,
    /// Why it is held, if it is and a reason was given.
    pub(super) reason: Option<String>,
    /// What its tool asks a person, while it is held for that.
    pub(super) form: Option<Box<Form>>,
    /// What the tool gets when it runs again.
    pub(super) filled_form: Option<FilledForm>,
    /// Whether the host has approved it since it was last held.
    pub(super) is_approved: bool,
    /// Each reason for which the host has let it run. A hook can ask without giving one.
    pub(super) approved_reasons: Vec<Option<String>>,
    /// The arguments that the host approved it with, until it is allowed with them.
    pub(super) amendment: Option<Arc<str>>,
    /// Whether the call has the host's arguments.
    pub(super) is_amended: bool,
    /// Its output, if that ends the run.
    answer: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Phase {
    /// It must not run, and this will be its result.
    Refused(ToolResult),
    Proposed,
    Allowed,
    Held(Hold),
    Started(Effect),
    Done(ToolResult),
}

impl OpenCalls {
    /// `None` if the reply has no calls.
    pub(super) fn of_reply(reply: &Reply) -> Option<Self> {
        let calls = Self::new(reply.message.calls(), &reply.refusals, reply.output_share)?;
        Some(Self { message: Some(reply.message.clone()), ..calls })
    }

    /// `None` if the proposal has no calls.
    pub(super) fn of_proposal(proposal: &Proposal) -> Option<Self> {
        Self::new(proposal.calls.iter(), &proposal.refusals, proposal.output_share)
    }

    /// The refusals are in the order of their calls.
    fn new<'a>(
        calls: impl Iterator<Item = &'a ToolCall>,
        refusals: &[ToolResult],
        output_share: Share,
    ) -> Option<Self> {
        let mut refusals = refusals.iter().peekable();
        let mut slots = Vec::new();
        for call in calls {
            let phase = match refusals.next_if(|refusal| refusal.call_id == call.id) {
                Some(refusal) => Phase::Refused(refusal.clone()),
                None => Phase::Proposed,
            };
            let call = call.clone();
            slots.push(Slot {
                call,
                phase,
                starts: Vec::new(),
                is_decided_inside: false,
                reason: None,
                form: None,
                filled_form: None,
                is_approved: false,
                approved_reasons: Vec::new(),
                amendment: None,
                is_amended: false,
                answer: None,
            });
        }
        if slots.is_empty() {
            return None;
        }
        Some(Self { message: None, output_share, slots, first_open: 0 })
    }

    /// The calls that have no result yet, in order.
    pub(super) fn open(&self) -> impl Iterator<Item = &Slot> {
        self.slots[self.first_open..].iter().filter(|slot| !slot.is_done())
    }

    pub(super) fn call(&self, id: &str) -> Option<&ToolCall> {
        self.open().map(|slot| &slot.call).find(|call| call.id() == id)
    }

    /// The latest call that failed, among those before the first that has no result.
    pub(super) fn last_failed(&self) -> Option<&Slot> {
        let has_failed = |slot: &&Slot| matches!(&slot.phase, Phase::Done(result) if result.status() == Status::Failed);
        self.slots[..self.first_open].iter().rfind(has_failed)
    }

    /// How many calls have yet to start.
    pub(super) fn unstarted(&self) -> u64 {
        self.open().filter(|slot| slot.starts.is_empty()).count() as u64
    }

    /// The result for the first call that has none, when the run cannot wait for it.
    pub(super) fn abandon_first(&self) -> ToolResult {
        self.give_up_first(wording::NOT_STARTED)
    }

    /// The same, with what to say if that call never started.
    pub(super) fn give_up_first(&self, why_not_started: &str) -> ToolResult {
        let slot = &self.slots[self.first_open];
        if let Phase::Refused(result) = &slot.phase {
            return result.clone();
        }
        if !slot.starts.is_empty() {
            return ToolResult::new(&slot.call, Status::Interrupted, wording::INTERRUPTED);
        }
        ToolResult::new(&slot.call, Status::Skipped, why_not_started)
    }

    pub(super) fn slot_mut(&mut self, id: &str) -> Result<&mut Slot, Misplaced> {
        let mut slots = self.slots[self.first_open..].iter_mut();
        slots.find(|slot| slot.call.id() == id && !slot.is_done()).ok_or("its call is not open")
    }

    pub(super) fn hold(
        &mut self,
        id: &str,
        hold: Hold,
        reason: Option<String>,
        form: Option<Box<Form>>,
    ) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        slot.phase = Phase::Held(hold);
        slot.reason = reason;
        slot.form = form;
        // The tool has used its answers by now. After a crash, nobody knows that it has.
        if hold == Hold::Suspended {
            slot.filled_form = None;
        }
        slot.is_approved = false;
        slot.amendment = None;
        Ok(())
    }

    pub(super) fn approve(
        &mut self,
        id: &str,
        amended: Option<&ToolCall>,
    ) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        slot.approved_reasons.push(slot.reason.take());
        slot.amendment = amended.map(|call| call.arguments.clone());
        self.release(id)
    }

    pub(super) fn fill(&mut self, id: &str, answers: &Value) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        let form = slot.form.take().ok_or("its call has no form")?;
        slot.filled_form = Some(FilledForm { form: *form, answers: answers.clone() });
        self.release(id)
    }

    /// Sends a call that the host has decided on back to the hooks.
    fn release(&mut self, id: &str) -> Result<(), Misplaced> {
        let slot = self.slot_mut(id)?;
        slot.phase = Phase::Proposed;
        slot.is_approved = true;
        self.review_again();
        Ok(())
    }

    /// A decision can come a day late, so no call that has waited for it keeps its permission.
    pub(super) fn review_again(&mut self) {
        for slot in &mut self.slots[self.first_open..] {
            if let Phase::Allowed = slot.phase {
                slot.phase = Phase::Proposed;
            }
        }
    }

    pub(super) fn finish(
        &mut self,
        result: &ToolResult,
        answer: Option<&str>,
    ) -> Result<(), Misplaced> {
        let slot = self.slot_mut(result.call_id())?;
        let was_held = matches!(slot.phase, Phase::Held(_));
        slot.phase = Phase::Done(result.clone());
        slot.answer = answer.map(String::from);
        if was_held {
            self.review_again();
        }
        while self.slots.get(self.first_open).is_some_and(Slot::is_done) {
            self.first_open += 1;
        }
        Ok(())
    }

    /// Replaces the result that a call already has.
    pub(super) fn revise(&mut self, revised: &ToolResult) {
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.call.id == revised.call_id) else {
            return;
        };
        slot.phase = Phase::Done(revised.clone());
        if let Some(answer) = &mut slot.answer {
            *answer = revised.text().into();
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.first_open == self.slots.len()
    }

    /// The results so far, in the order of their calls.
    pub(super) fn results(&self) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
        self.finished().map(|(slot, result)| (&slot.call, result))
    }

    pub(super) fn finished(&self) -> impl Iterator<Item = (&Slot, &ToolResult)> {
        self.slots.iter().filter_map(|slot| match &slot.phase {
            Phase::Done(result) => Some((slot, result)),
            _ => None,
        })
    }

    /// The output of the first call that ended the run.
    pub(super) fn into_answer(self) -> Option<String> {
        self.slots.into_iter().find_map(|slot| slot.answer)
    }
}

impl Slot {
    pub(super) fn amend(&mut self, arguments: Arc<str>) {
        self.call.arguments = arguments;
        self.is_amended = true;
    }

    fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done(_))
    }
}
