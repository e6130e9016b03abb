//! Sends back the calls that are well formed, but should not run as they stand.

use std::{cell::OnceCell, collections::BTreeSet};

use super::{offer::Offer, reader::Refusal};
use crate::{
    machine::{rules::Rules, state::Machine},
    message::{Content, Message, Role, Status, ToolCall},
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
    /// The names and arguments of the calls that will run.
    accepted: BTreeSet<(String, String)>,
    pub(super) sent_back: Vec<SentBack>,
}

impl<'a> Doubter<'a> {
    pub(super) fn new(machine: &'a Machine, rules: &'a Rules, offer: &'a Offer<'a>) -> Self {
        let is_guided = machine.is_guided(offer.model);
        let (sources, accepted, sent_back) = Default::default();
        Self { machine, rules, offer, is_guided, sources, accepted, sent_back }
    }

    pub(super) fn examine(&mut self, call: &ToolCall) -> Result<(), Refusal> {
        if self.offer.shown.is_none() || call.name() == ANSWER_TOOL {
            return Ok(());
        }
        let Some((doubt, refusal)) = self.doubt(call) else {
            let arguments = if self.is_guided { call.arguments() } else { "" };
            self.accepted.insert((call.name().into(), arguments.into()));
            return Ok(());
        };
        self.sent_back.push(SentBack { call: call.id.clone(), doubt });
        Err(refusal)
    }

    fn doubt(&self, call: &ToolCall) -> Option<(Doubt, Refusal)> {
        if self.is_repeat(call) {
            return Some((Doubt::Repeat, Refusal::skipped(wording::REPEAT)));
        }
        let follows_other_tool = self.accepted.iter().any(|(name, _)| name != call.name());
        if self.rules.wait_for_results && follows_other_tool {
            let field = self.guessed_field(call)?;
            return Some((Doubt::Early, Refusal::skipped(wording::too_early(&field))));
        }
        if self.rules.check_values && self.rules.tools.effect(call.name()) != Effect::Read {
            let field = self.guessed_field(call)?;
            return Some((Doubt::Guess, Refusal::failed(wording::guess(&field))));
        }
        None
    }

    fn is_repeat(&self, call: &ToolCall) -> bool {
        if !self.is_guided || !self.rules.skip_repeats {
            return false;
        }
        let tool = self.rules.tools.get(call.name());
        if tool.is_some_and(|tool| tool.options().is_repeatable) {
            return false;
        }
        self.machine.turn.conduct.has_made(call)
            || self.accepted.contains(&(call.name().into(), call.arguments().into()))
    }

    /// The first field whose value comes from nowhere.
    fn guessed_field(&self, call: &ToolCall) -> Option<String> {
        let scope = if self.is_guided { Scope::All } else { Scope::Ids };
        // Most calls of most models have nothing to look for, and are not parsed again.
        let marks = ["id", "Id", "ID", "\"<", "\"{{"];
        if scope == Scope::Ids && !marks.iter().any(|mark| call.arguments().contains(mark)) {
            return None;
        }
        let arguments = call.parsed_arguments();
        let suspects = suspects(&arguments, scope);
        if suspects.is_empty() {
            return None;
        }
        let sources = self.sources.get_or_init(|| self.gather()).as_ref()?;
        match suspects.iter().find(|suspect| !sources.account_for(suspect, call.name())) {
            Some(guess) => Some(guess.field.into()),
            None => Some(sources.twins(&suspects, call.name())?.join("` or `")),
        }
    }

    /// What compaction took out was shown too, and so was what a hook put in.
    fn gather(&self) -> Option<Sources<'a>> {
        let (request, mut sources) = (self.offer.shown?, Sources::default());
        let earlier = self.machine.uncompacted.iter().rev().map(Vec::as_slice);
        for messages in [request.messages()].into_iter().chain(earlier) {
            for at in (0..messages.len()).rev() {
                add_message(&mut sources, &messages[at], &messages[..at])?;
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
    before: &'a [Message],
) -> Option<()> {
    let mut calls = before.last().into_iter().flat_map(Message::calls);
    for part in message.parts() {
        match part.content() {
            Content::Media(_) => return None,
            Content::Text(text) if message.role() == Role::Assistant => sources.written.push(text),
            Content::Text(text) => sources.shown.push(text),
            Content::ToolResult(result) if !result.media().is_empty() => return None,
            Content::ToolResult(result) => {
                let Some(call) = calls.next() else { continue };
                let (name, arguments) = (call.name(), call.arguments());
                match result.status() {
                    Status::Ok => {
                        sources.shown.push(result.text());
                        sources.written.push(arguments);
                    }
                    Status::Skipped => {}
                    _ => sources.failures.push(Failure { name, arguments, text: result.text() }),
                }
            }
            _ => {}
        }
    }
    Some(())
}
