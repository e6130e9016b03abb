//! A stored run, told again as events.

use crate::{
    driver::{Config, Loop},
    events::{Event, events_of, without_unchecked_words},
    machine::Machine,
    message::{Message, Role, ToolResult},
    record::Record,
    run::Run,
};

impl Loop {
    /// What a watcher would have seen of each of a run's [turns](Run::prompts), but for the deltas and
    /// progress. Use it to show an earlier conversation with the code that shows a live one.
    ///
    /// Unlike the run's messages, it has what compaction took out. Unlike its records, it lacks the
    /// turns that were rewound, and all that this loop [holds back](crate::LoopBuilder::hold_back_answers).
    ///
    /// ```
    /// use handloop::{Event, Loop, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
    /// let agent = Loop::builder(ScriptedModel::new().text("Hello.")).build()?;
    /// let turns = agent.recap(&agent.prompt("Hi.").await?);
    /// assert!(matches!(turns[0][..], [Event::StepStarted { .. }, Event::Replied(_), Event::Stopped(_)]));
    /// # Ok(()) }
    /// ```
    pub fn recap(&self, run: &Run) -> Vec<Vec<Event>> {
        let holds_back = any_holds_back(&self.config);
        let mut machine = Machine::default();
        let mut turns: Vec<Vec<Event>> = Vec::new();
        for record in &run.records()[1..] {
            let events = retell(record, &machine, holds_back);
            let applied = machine.apply(record);
            debug_assert_eq!(applied, Ok(()));
            if let Record::Revised { result } = record {
                revise(result, &mut turns);
            }
            if let Record::Imported { messages } = record {
                add_imported(messages, &mut turns);
            }
            if machine.transcript.turns().len() != turns.len() {
                turns.resize_with(machine.transcript.turns().len(), Vec::new);
            } else if let Some(turn) = turns.last_mut() {
                turn.extend(events);
            }
        }
        turns.resize_with(run.turns().len(), Vec::new);
        turns
    }
}

/// An older reply does not say whether it was held back, so one agent that holds back speaks for all.
fn any_holds_back(config: &Config) -> bool {
    config.rules.holds_back || config.members().iter().any(|(_, member)| member.rules.holds_back)
}

/// Shows a supplied result as the hooks left it.
fn revise(revised: &ToolResult, turns: &mut [Vec<Event>]) {
    for event in turns.iter_mut().flatten().rev() {
        if let Event::CallFinished { result, .. } = event
            && result.call_id() == revised.call_id()
        {
            return result.clone_from(revised);
        }
    }
}

/// The events of a record, with those that a live run sends around it. The machine has yet to apply it.
fn retell(record: &Record, machine: &Machine, is_always_held: bool) -> Vec<Event> {
    let holds_back = is_always_held
        || match record {
            Record::Replied(reply) => reply.held_back,
            _ => machine.was_held_back(),
        };
    let mut events = events_of(record, machine, holds_back);
    let mut around = Vec::new();
    match record {
        Record::Replied(_) | Record::Chose { .. } => {
            events.splice(..0, machine.step_to_begin().map(|number| Event::StepStarted { number }));
        }
        Record::Stopped { outcome, .. } => around.push(Event::Stopped(outcome.clone())),
        Record::Nested { call, record } => {
            let inner =
                machine.sub_agent(call).map(|sub_agent| retell(record, sub_agent, holds_back));
            let nest = |event| Event::Nested { call_id: call.to_string(), event: Box::new(event) };
            around.extend(inner.into_iter().flatten().map(nest));
        }
        _ => {}
    }
    if holds_back {
        around = around.into_iter().filter_map(without_unchecked_words).collect();
    }
    events.append(&mut around);
    events
}

/// A conversation from elsewhere has no replies, so its steps are told as text and finished calls.
fn add_imported(messages: &[Message], turns: &mut Vec<Vec<Event>>) {
    let mut number = 0;
    for (at, message) in messages.iter().enumerate() {
        if message.role() == Role::User {
            turns.push(Vec::new());
            number = 0;
        }
        let (Role::Assistant, Some(turn)) = (message.role(), turns.last_mut()) else { continue };
        number += 1;
        turn.push(Event::StepStarted { number });
        if !message.text().is_empty() {
            turn.push(Event::Text(message.text()));
        }
        for result in messages.get(at + 1).into_iter().flat_map(Message::results) {
            if let Some(call) = message.calls().find(|call| call.id() == result.call_id()) {
                let (call, result) = (call.clone(), result.clone());
                turn.push(Event::CallFinished { call, result, data: None });
            }
        }
    }
}
