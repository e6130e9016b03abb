//! A stored run, told again as events.

use crate::{
    driver::{Config, Loop},
    events::Event,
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
            let mut events = events_of(record, &machine);
            let applied = machine.apply(record);
            debug_assert_eq!(applied, Ok(()));
            if holds_back {
                events = events.into_iter().filter_map(|event| hold_back(event, record)).collect();
                if let (Record::Checked { .. }, Some(answer)) = (record, machine.passed_answer()) {
                    events.push(Event::Text(answer.into()));
                }
            }
            if let Record::Revised { result } = record {
                revise(result, &mut turns);
            }
            if let Record::Imported { messages } = record {
                add_imported(messages, &mut turns);
            }
            if machine.prompts().len() != turns.len() {
                turns.resize_with(machine.prompts().len(), Vec::new);
            } else if let Some(turn) = turns.last_mut() {
                turn.extend(events);
            }
        }
        turns
    }
}

/// The records do not say which agent held a turn back, so one that does speaks for all.
fn any_holds_back(config: &Config) -> bool {
    config.hold_back_answers || config.members().iter().any(|(_, member)| member.hold_back_answers)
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

/// What may be seen of the event, if anything.
fn hold_back(mut event: Event, record: &Record) -> Option<Event> {
    event.hide_answer(record);
    event.without_unchecked_words()
}

/// The machine has yet to apply the record.
fn events_of(record: &Record, machine: &Machine) -> Vec<Event> {
    match record {
        Record::Replied(reply) => {
            vec![Event::StepStarted { number: machine.next_step() }, Event::Replied(reply.clone())]
        }
        Record::Stopped { outcome, .. } => vec![Event::Stopped(outcome.clone())],
        Record::Nested { call, record } => {
            let Some(sub_agent) = machine.sub_agent(call) else { return Vec::new() };
            let nest = |event| Event::Nested { call_id: call.to_string(), event: Box::new(event) };
            events_of(record, sub_agent).into_iter().map(nest).collect()
        }
        _ => Vec::from_iter(Event::of_record(record, machine)),
    }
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
