//! What happens to open calls: which is reviewed, which waits for the host, and which run together.

use super::{
    conduct::Habit,
    open_calls::{OpenCalls, Phase, Slot},
    review::Review,
    rules::Rules,
    state::Machine,
    task::Task,
};
use crate::{
    message::ToolCall,
    outcome::Stop,
    parse::guesses::share_a_value,
    record::{HeldCall, Hold, Record},
    tool::Effect,
    wording,
};

impl Machine {
    /// All calls are reviewed before any runs, so a pause never splits a step.
    pub(super) fn next_for_calls(&self, calls: &OpenCalls, rules: &Rules, at_us: u64) -> Task {
        let mut waits_for_host = false;
        for slot in calls.open() {
            match &slot.phase {
                Phase::Refused(result) => {
                    return Task::Record(Record::settled(result.clone(), at_us));
                }
                Phase::Proposed => return review(slot, rules, at_us),
                // The driver asks only when nothing is running, so a crash left this one behind.
                Phase::Started(Effect::Write) => {
                    let (call, hold) = (slot.call.id.clone(), Hold::Interrupted);
                    return Task::Record(Record::Held {
                        call,
                        hold,
                        reason: None,
                        form: None,
                        amended: None,
                        at_us,
                    });
                }
                Phase::Held(_) => waits_for_host |= !self.held_in(slot).is_empty(),
                Phase::Allowed | Phase::Started(_) | Phase::Done(_) => {}
            }
        }
        if waits_for_host {
            return Task::Wait(Stop::Paused.into());
        }
        if let Some(failed) = self.failed_premise(calls, rules) {
            let why = wording::premise_failed(failed.name());
            return Task::Record(Record::settled(calls.give_up_first(&why), at_us));
        }
        // Neighbouring reads run together, and any other call runs alone.
        let is_read = |slot: &&Slot| rules.tools.effect(slot.call.name()) == Effect::Read;
        let count = calls.open().take_while(is_read).count().max(1);
        let orders = self.orders(calls, count, rules);
        if orders.iter().any(|order| !order.can_begin(at_us)) {
            return Task::Record(Record::settled(calls.give_up_first(wording::NO_TIME), at_us));
        }
        Task::Execute(orders)
    }

    /// The failed call on whose success the next write counts. A guided model's writes are steps of
    /// one job. Another model's are taken to be so only where they name the same thing.
    fn failed_premise<'a>(&self, calls: &'a OpenCalls, rules: &Rules) -> Option<&'a ToolCall> {
        let next = calls.open().next().filter(|slot| slot.starts.is_empty())?;
        let is_write = |slot: &Slot| rules.tools.effect(slot.call.name()) != Effect::Read;
        if !rules.wait_for_results || calls.message.is_none() || !is_write(next) {
            return None;
        }
        let failed = calls.last_failed()?;
        if !is_write(failed) || failed.call.name == next.call.name {
            return None;
        }
        let is_guided = self.habit == Habit::Narrates
            || self.last_reply.as_ref().is_some_and(|last| last.small);
        let depends = is_guided
            || share_a_value(&failed.call.parsed_arguments(), &next.call.parsed_arguments());
        depends.then_some(&failed.call)
    }

    /// The calls that wait for the host. One inside a sub-agent has the path to it as its id.
    pub(crate) fn held(&self) -> Vec<HeldCall> {
        let Some(calls) = &self.open_calls else { return Vec::new() };
        calls.open().flat_map(|slot| self.held_in(slot)).collect()
    }

    /// A suspended sub-agent waits for its own held calls, and goes on once they are decided.
    fn held_in(&self, slot: &Slot) -> Vec<HeldCall> {
        let Phase::Held(hold) = slot.phase else { return Vec::new() };
        let mut held = Vec::new();
        if hold == Hold::Suspended
            && let Some(sub_agent) = self.sub_agents.get(slot.call.id())
        {
            for inner in sub_agent.machine.held() {
                held.push(HeldCall { id: format!("{}/{}", slot.call.id, inner.id), ..inner });
            }
        }
        // A write that wraps a sub-agent would run again from its start, which needs a decision too.
        let goes_on = slot.is_decided_inside && slot.starts.last() != Some(&Effect::Write);
        if held.is_empty() && !goes_on {
            held.push(HeldCall::new(
                slot.call.clone(),
                hold,
                slot.reason.clone(),
                slot.form.clone(),
            ));
        }
        held
    }
}

/// Arguments from the host that do not fit go back to the host, and not to the model.
fn review(slot: &Slot, rules: &Rules, at_us: u64) -> Task {
    let mut call = slot.call.clone();
    if let Some(arguments) = &slot.amendment {
        call.arguments = arguments.clone();
        if let Some(problem) = misfit(&call, rules) {
            let reason = Some(format!("The changed arguments cannot be used: {problem}"));
            return Task::Record(Record::Held {
                call: call.id,
                hold: Hold::Approval,
                reason,
                form: None,
                amended: None,
                at_us,
            });
        }
    }
    let effect = rules.tools.effect(call.name());
    Task::Review(Review::new(slot, call, effect, at_us))
}

fn misfit(call: &ToolCall, rules: &Rules) -> Option<String> {
    let limit = rules.max_argument_bytes;
    if call.arguments().len() > limit {
        return Some(format!("they are over the limit of {limit} bytes"));
    }
    let problems = rules.tools.get(call.name())?.check(&call.parsed_arguments()).err()?;
    Some(problems.join("; "))
}
