//! The calls of one reply or proposal, from being proposed to each having its result.

use super::{Machine, Task, fold::Misplaced};
use crate::{
    Effect, HeldCall, Hold, Message, Proposal, Record, Reply, Status, Stop, ToolCall, ToolResult,
    budget::Spend, output::Share, tool::Toolbox, wording,
};

#[derive(Clone, Debug)]
pub(crate) struct OpenStep {
    /// The reply that made the calls. The host's calls have none, and stay out of the history.
    pub(super) message: Option<Message>,
    pub(crate) output_share: Share,
    slots: Vec<Slot>,
    /// Every call before this one has its result.
    first_open: usize,
}

#[derive(Clone, Debug)]
struct Slot {
    call: ToolCall,
    phase: Phase,
    /// The effect with which it last started.
    started: Option<Effect>,
    /// Whether the host has decided a call of its sub-agent since then.
    is_answered: bool,
    answer: Option<String>,
    /// The state and records of the sub-agent that serves it.
    child: Option<Box<(Machine, Vec<Record>)>>,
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

impl OpenStep {
    pub(super) fn of_reply(reply: &Reply) -> Option<Self> {
        let step = Self::new(reply.message.calls(), &reply.refusals, reply.output_share)?;
        Some(Self { message: Some(reply.message.clone()), ..step })
    }

    pub(super) fn of_proposal(proposal: &Proposal) -> Option<Self> {
        Self::new(proposal.calls.iter(), &proposal.refusals, proposal.output_share)
    }

    fn new<'a>(
        calls: impl Iterator<Item = &'a ToolCall>,
        refusals: &[ToolResult],
        output_share: Share,
    ) -> Option<Self> {
        let mut refusals = refusals.iter().peekable();
        let slots = calls.map(|call| {
            let refusal = refusals.next_if(|refusal| refusal.call_id == call.id);
            let phase = refusal.cloned().map_or(Phase::Proposed, Phase::Refused);
            Slot {
                call: call.clone(),
                phase,
                started: None,
                is_answered: false,
                answer: None,
                child: None,
            }
        });
        let slots: Vec<_> = slots.collect();
        (!slots.is_empty()).then_some(Self { message: None, output_share, slots, first_open: 0 })
    }

    /// The driver asks only when nothing is running, so a started call here is one that a crash or
    /// a dropped future left behind.
    pub(super) fn next(&self, tools: &Toolbox, at_us: u64) -> Task {
        let mut held = false;
        for slot @ Slot { call, phase, .. } in self.open() {
            match phase {
                Phase::Refused(result) => {
                    return Task::Record(Record::settled(result.clone(), at_us));
                }
                Phase::Proposed => return Task::Review(call.clone()),
                Phase::Started(Effect::Write) => {
                    let (call, hold) = (call.id.clone(), Hold::Interrupted);
                    return Task::Record(Record::Held { call, hold, at_us });
                }
                Phase::Held(_) => held |= !slot.held().is_empty(),
                _ => {}
            }
        }
        if held {
            return Task::Wait(Stop::Paused.into());
        }
        let calls = || self.open().map(|slot| &slot.call);
        let reads = calls().take_while(|call| tools.effect(call.name()) == Effect::Read).count();
        Task::Execute(calls().take(reads.max(1)).cloned().collect())
    }

    /// The result for the first call that has none, when the run cannot wait for it.
    pub(crate) fn abandon_one(&self, at_us: u64) -> Record {
        let Slot { call, phase, started, .. } = &self.slots[self.first_open];
        let result = match phase {
            Phase::Refused(result) => result.clone(),
            _ if started.is_some() => {
                ToolResult::new(call, Status::Interrupted, wording::INTERRUPTED)
            }
            _ => ToolResult::new(call, Status::Skipped, wording::NOT_STARTED),
        };
        Record::settled(result, at_us)
    }

    pub(super) fn held(&self) -> Vec<HeldCall> {
        self.open().flat_map(Slot::held).collect()
    }

    /// How many calls have yet to start.
    pub(crate) fn unstarted(&self) -> u64 {
        self.open().filter(|slot| slot.started.is_none()).count() as u64
    }

    /// The sub-agent that serves an open call.
    pub(crate) fn child(&self, id: &str) -> Option<&(Machine, Vec<Record>)> {
        self.open().find(|slot| slot.call.id() == id)?.child.as_deref()
    }

    /// Gives a record to a call's sub-agent. Returns the tokens and calls that it adds.
    pub(super) fn nest(&mut self, id: &str, record: &Record) -> Result<Spend, Misplaced> {
        let slot = self.slot(id)?;
        slot.is_answered = matches!(slot.phase, Phase::Held(_));
        let (machine, records) = &mut **slot.child.get_or_insert_default();
        let before = machine.spent;
        match record {
            Record::Created { .. } if records.is_empty() => {}
            _ if records.is_empty() => return Err("its sub-agent has not begun"),
            record => machine.apply(record)?,
        }
        records.push(record.clone());
        let (tokens, calls) =
            (machine.spent.tokens - before.tokens, machine.spent.calls - before.calls);
        Ok(Spend { tokens, calls, ..Spend::default() })
    }

    pub(crate) fn call(&self, id: &str) -> Option<&ToolCall> {
        self.open().map(|slot| &slot.call).find(|call| call.id() == id)
    }

    fn open(&self) -> impl Iterator<Item = &Slot> {
        self.slots[self.first_open..].iter().filter(|slot| !slot.is_done())
    }

    fn slot(&mut self, id: &str) -> Result<&mut Slot, Misplaced> {
        let mut slots = self.slots[self.first_open..].iter_mut();
        slots.find(|slot| slot.call.id() == id && !slot.is_done()).ok_or("its call is not open")
    }

    pub(super) fn advance(&mut self, id: &str, phase: Phase) -> Result<(), Misplaced> {
        self.slot(id)?.phase = phase;
        Ok(())
    }

    /// Returns whether this is the call's first start.
    pub(super) fn start(&mut self, id: &str, effect: Effect) -> Result<bool, Misplaced> {
        let slot = self.slot(id)?;
        slot.phase = Phase::Started(effect);
        slot.is_answered = false;
        Ok(slot.started.replace(effect).is_none())
    }

    pub(super) fn finish(
        &mut self,
        result: &ToolResult,
        answer: Option<&str>,
    ) -> Result<(), Misplaced> {
        let slot = self.slot(result.call_id())?;
        slot.phase = Phase::Done(result.clone());
        slot.answer = answer.map(Into::into);
        while self.slots.get(self.first_open).is_some_and(Slot::is_done) {
            self.first_open += 1;
        }
        Ok(())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.first_open == self.slots.len()
    }

    /// In call order.
    pub(super) fn results(&self) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
        self.slots.iter().filter_map(|slot| match &slot.phase {
            Phase::Done(result) => Some((&slot.call, result)),
            _ => None,
        })
    }

    /// The output of the first call that ended the run.
    pub(super) fn into_answer(self) -> Option<String> {
        self.slots.into_iter().find_map(|slot| slot.answer)
    }
}

impl Slot {
    /// A suspended sub-agent waits for its own held calls, and goes on once they are decided. A
    /// write that wraps one would then run again from its start, which needs a decision too.
    fn held(&self) -> Vec<HeldCall> {
        let Phase::Held(hold) = self.phase else { return Vec::new() };
        let inside =
            self.child.iter().filter(|_| hold == Hold::Suspended).flat_map(|child| child.0.held());
        let under =
            |held: HeldCall| HeldCall { id: format!("{}/{}", self.call.id, held.id), ..held };
        let inside: Vec<_> = inside.map(under).collect();
        let goes_on = self.is_answered && self.started != Some(Effect::Write);
        if goes_on || !inside.is_empty() {
            inside
        } else {
            vec![HeldCall::new(self.call.clone(), hold)]
        }
    }

    fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done(_))
    }
}
