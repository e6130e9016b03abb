//! Sends back the calls that are well formed, but should not run as they stand.

use std::{cell::OnceCell, collections::BTreeSet};

use super::{offer::Offer, reader::Refusal};
use crate::{
    machine::{repeats::key_of, rules::Rules, state::Machine},
    message::{Content, Message, Role, Status, ToolCall},
    model::ToolChoice,
    parse::guesses::{Failure, Scope, Sources, suspects},
    record::{Doubt, SentBack},
    tool::Effect,
    wording::{self, ANSWER_TOOL},
};

/// Looks at the calls of one reply, in their order.
pub(super) struct Doubter<'a> {
    machine: &'a Machine,
    rules: &'a Rules,
    offer: &'a Offer<'a>,
    is_guided: bool,
    /// `None` inside if the model has seen a file, from which any value could come.
    sources: OnceCell<Option<Sources<'a>>>,
    /// The calls so far that will run.
    accepted: Vec<ToolCall>,
    /// The tools of the writes so far that will not.
    held_writes: BTreeSet<String>,
    pub(super) sent_back: Vec<SentBack>,
}

impl<'a> Doubter<'a> {
    pub(super) fn new(machine: &'a Machine, rules: &'a Rules, offer: &'a Offer<'a>) -> Self {
        let is_guided = machine.habit.is_guided(offer.model.is_small());
        let (sources, accepted, held_writes, sent_back) = Default::default();
        Self { machine, rules, offer, is_guided, sources, accepted, held_writes, sent_back }
    }

    pub(super) fn examine(&mut self, call: &ToolCall) -> Result<(), Refusal> {
        if self.offer.shown.is_none() || call.name() == ANSWER_TOOL {
            return Ok(());
        }
        let Some((doubt, refusal)) = self.doubt(call) else {
            self.accepted.push(call.clone());
            return Ok(());
        };
        if self.is_write(call) {
            self.held_writes.insert(call.name().into());
        }
        self.sent_back.push(SentBack { call: call.id.clone(), doubt });
        Err(refusal)
    }

    fn doubt(&self, call: &ToolCall) -> Option<(Doubt, Refusal)> {
        let (rules, is_write) = (self.rules, self.is_write(call));
        if is_write && let Some(chosen) = self.unmet_choice(call) {
            return Some((Doubt::Unchosen, Refusal::skipped(wording::unchosen(chosen))));
        }
        if self.is_repeat(call) {
            return Some((Doubt::Repeat, Refusal::skipped(wording::REPEAT)));
        }
        if rules.wait_for_results
            && is_write
            && let Some(held) = self.held_writes.iter().find(|held| *held != call.name())
        {
            return Some((Doubt::Early, Refusal::skipped(wording::premise_failed(held))));
        }
        if rules.wait_for_results && self.accepted.iter().any(|earlier| earlier.name != call.name) {
            let fields = self.guessed_fields(call)?;
            return Some((Doubt::Early, Refusal::skipped(wording::too_early(&fields))));
        }
        if rules.check_values && is_write {
            let fields = self.guessed_fields(call)?;
            return Some((Doubt::Guess, Refusal::failed(wording::guess(&fields))));
        }
        None
    }

    fn is_write(&self, call: &ToolCall) -> bool {
        self.rules.tools.effect(call.name()) != Effect::Read
    }

    /// The tool that the model chose, if it has yet to call that. Some servers can only require any call.
    fn unmet_choice(&self, call: &ToolCall) -> Option<&str> {
        let ToolChoice::Tool(chosen) = self.offer.shown?.tool_choice() else { return None };
        let mut calls = self.accepted.iter().chain([call]);
        calls.all(|call| call.name() != chosen).then_some(chosen)
    }

    fn is_repeat(&self, call: &ToolCall) -> bool {
        if !self.is_guided || !self.rules.skip_repeats {
            return false;
        }
        let tool = self.rules.tools.get(call.name());
        if tool.is_some_and(|tool| tool.options().is_repeatable) {
            return false;
        }
        for earlier in self.accepted.iter().rev() {
            if key_of(earlier) == key_of(call) {
                return true;
            }
            // The read may be there to see what the write has done.
            if self.is_write(earlier) && !self.is_write(call) {
                return false;
            }
        }
        self.machine.turn.conduct.has_made(call)
    }

    /// The fields whose values come from nowhere, if there are any.
    fn guessed_fields(&self, call: &ToolCall) -> Option<String> {
        let scope = match (self.is_guided, self.is_write(call)) {
            (true, _) => Scope::All,
            (false, true) => Scope::Ids,
            (false, false) => Scope::Placeholders,
        };
        // Most calls of most models have nothing to look for, and are not parsed again.
        let marks = ["id", "Id", "ID", "\"<", "\"{{"];
        if scope != Scope::All && !marks.iter().any(|mark| call.arguments().contains(mark)) {
            return None;
        }
        let arguments = call.parsed_arguments();
        let suspects = suspects(&arguments, scope);
        if suspects.is_empty() {
            return None;
        }
        let sources = self.sources.get_or_init(|| self.gather()).as_ref()?;
        // A value is sent back only once. A model that gives it to the same tool again stands by it.
        let doubted = self.machine.turn.conduct.doubted.iter().filter(|(earlier, doubt)| {
            earlier.name == call.name && (*doubt == Doubt::Guess || !self.is_guided)
        });
        let stood_by: Vec<_> = doubted.map(|(earlier, _)| earlier.arguments()).collect();

        let guesses = suspects.iter().filter(|suspect| !sources.account_for(suspect, &stood_by));
        let fields: BTreeSet<_> = guesses.map(|guess| guess.field).collect();
        if fields.is_empty() {
            return Some(wording::fields(sources.twins(&suspects, &stood_by)?, " or "));
        }
        Some(wording::fields(fields, " and "))
    }

    /// What compaction took out was shown too, and so was what a hook put in.
    fn gather(&self) -> Option<Sources<'a>> {
        let (request, mut sources) = (self.offer.shown?, Sources::default());
        let earlier = self.machine.transcript.uncompacted().iter().rev().map(Vec::as_slice);
        for messages in [request.messages()].into_iter().chain(earlier) {
            for at in (0..messages.len()).rev() {
                add_message(&mut sources, &messages[at], messages[..at].last())?;
            }
        }
        sources.preamble.push(request.instructions());
        for tool in self.offer.tools.definitions() {
            sources.preamble.extend([tool.description(), tool.schema_text()]);
        }
        Some(sources)
    }
}

fn add_message<'a>(
    sources: &mut Sources<'a>,
    message: &'a Message,
    before: Option<&'a Message>,
) -> Option<()> {
    let mut calls = before.into_iter().flat_map(Message::calls);
    for part in message.parts() {
        match part.content() {
            Content::Media(_) => return None,
            Content::Text(text) if message.role() == Role::Assistant => sources.written.push(text),
            Content::Text(text) => sources.shown.push(text),
            Content::ToolResult(result) if !result.media().is_empty() => return None,
            Content::ToolResult(result) => {
                let (arguments, text) =
                    (calls.next().map_or("", ToolCall::arguments), result.text());
                if result.status() == Status::Ok {
                    sources.shown.push(text);
                    sources.written.push(arguments);
                } else {
                    sources.failures.push(Failure { arguments, text });
                }
            }
            _ => {}
        }
    }
    Some(())
}
