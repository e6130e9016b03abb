//! Notices a reply that is not worth waiting for: it repeats itself, or goes on after a call as if
//! it had the result.

use std::collections::{BTreeMap, BTreeSet};

use super::{markup, node::Fault};
use crate::{
    message::{Content, Part, ToolCall},
    model::{Delta, Finish, Response},
    tool::Toolbox,
};

/// A text is in a loop when one passage has come this often in a row…
const REPEATS: usize = 4;
/// …and the repeats are at least this long together.
const LEAST_LOOP_BYTES: usize = 400;
/// A passage with fewer different letters than this is a row of a table or a grid, and no sentence…
const SENTENCE_LETTERS: usize = 10;
/// …and may go on for this long.
const LEAST_GRID_BYTES: usize = 16_000;
/// A text's last bytes, whose earlier place gives the length of the passage.
const PROBE_BYTES: usize = 48;
/// This much has to be dropped after a call before the rest is not waited for.
const INVENTED_BYTES: usize = 60;

/// Which replies are stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runaways {
    /// Those that repeat a call.
    OfCalls,
    All,
}

/// A reply as far as it has been written.
pub(crate) struct Watch<'a> {
    /// With none, it only keeps the text.
    runaways: Option<Runaways>,
    /// How often one native call may come.
    most_alike: usize,
    /// The tools whose calls are looked for in the text, if any are.
    tools: Option<&'a Toolbox>,
    text: String,
    reasoning: String,
    /// The names and arguments of its native calls, by their index.
    calls: BTreeMap<u64, (String, String)>,
    /// How many bytes must have been written before it is read again.
    next_look: usize,
}

impl<'a> Watch<'a> {
    pub(crate) fn new(
        runaways: Option<Runaways>,
        most_alike: usize,
        tools: Option<&'a Toolbox>,
    ) -> Self {
        let (text, reasoning, calls) = Default::default();
        // A shorter text cannot be in a loop.
        let next_look = if runaways == Some(Runaways::OfCalls) { LEAST_LOOP_BYTES } else { 0 };
        Self { runaways, most_alike, tools, text, reasoning, calls, next_look }
    }

    /// The text of a reply that did not run away.
    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// Takes a delta, and returns what to keep of the reply if it should be stopped now.
    pub(crate) fn add(&mut self, delta: Delta<'_>) -> Option<Response> {
        let Some(stopped) = self.runaways else {
            match delta {
                Delta::Text(more) => self.text += more,
                Delta::Reset => self.text.clear(),
                _ => {}
            }
            return None;
        };
        match delta {
            Delta::Text(more) => self.text += more,
            Delta::Reasoning(more) => self.reasoning += more,
            Delta::Calling { index, name } => {
                let kept = self.without_repeated_calls();
                self.calls.insert(index, (name.into(), String::new()));
                return kept;
            }
            Delta::Arguments { index, text } => self.calls.entry(index).or_default().1 += text,
            Delta::Counted(_) | Delta::Hosted(_) => return None,
            Delta::Reset => *self = Self::new(self.runaways, self.most_alike, self.tools),
        }
        let written = self.text.len() + self.reasoning.len();
        // A native call would be lost if the reply were stopped for its text.
        if !self.calls.is_empty() || written < self.next_look {
            return None;
        }
        // Each look reads it all, so they grow rarer, and together take linear time.
        self.next_look = written + (written / 16).max(32);

        if stopped == Runaways::OfCalls {
            let end = loop_start(&self.text)?;
            // One call can hold a text that repeats itself.
            let repeated = markup::scan(&self.text[end..], self.tools?);
            if repeated.calls.len() < 2 && !matches!(repeated.fault, Some(Fault::Narrated)) {
                return None;
            }
            return Some(Response::text(&self.text[..end]).with_finish(Finish::Runaway));
        }
        let invents = self
            .tools
            .is_some_and(|tools| markup::scan(&self.text, tools).dropped > INVENTED_BYTES);
        if let Some(end) = loop_start(&self.text) {
            self.text.truncate(end);
        } else if let Some(end) = loop_start(&self.reasoning) {
            self.reasoning.truncate(end);
        } else if !invents {
            return None;
        }
        let mut parts = Vec::new();
        if !self.reasoning.is_empty() {
            parts.push(Content::Reasoning(self.reasoning.clone()).into());
        }
        parts.push(Part::text(&self.text));
        Some(Response::new(parts).with_finish(Finish::Runaway))
    }

    /// Each of the calls so far once, if the last of them has come too often.
    fn without_repeated_calls(&self) -> Option<Response> {
        // Counting is a pass over all the calls, so it grows rarer.
        if self.calls.len() > 128 && !self.calls.len().is_power_of_two() {
            return None;
        }
        // Some servers name all the calls first, and then send their arguments.
        let last =
            self.calls.values().next_back().filter(|(_, arguments)| arguments.ends_with('}'))?;
        if self.calls.values().filter(|call| *call == last).count() < self.most_alike {
            return None;
        }
        let mut seen = BTreeSet::new();
        let calls = self.calls.values().filter(|call| seen.insert(*call));
        let calls = calls.map(|(name, arguments)| ToolCall::new(name, arguments));
        Some(Response::new(calls).with_finish(Finish::Runaway))
    }
}

/// If the text ends in a loop, where its second round begins.
fn loop_start(text: &str) -> Option<usize> {
    let probe_start = text.floor_char_boundary(text.len().checked_sub(PROBE_BYTES)?);
    let earlier = &text[..text.floor_char_boundary(text.len() - 1)];
    let period = probe_start - earlier.rfind(&text[probe_start..])?;
    let pairs = text.bytes().rev().zip(text.bytes().rev().skip(period));
    let repeated = pairs.take_while(|(later, earlier)| later == earlier).count();
    if repeated < period * (REPEATS - 1) {
        return None;
    }
    let passage = text[text.floor_char_boundary(text.len() - period)..].chars();
    let letters: BTreeSet<_> = passage.filter(|c| c.is_alphabetic()).collect();
    let least = if letters.len() < SENTENCE_LETTERS { LEAST_GRID_BYTES } else { LEAST_LOOP_BYTES };
    let is_loop = repeated + period >= least;
    is_loop.then(|| text.floor_char_boundary(text.len() - repeated))
}
