//! Notices a reply that is not worth waiting for: it repeats itself, or goes on after a call as if
//! it had the result.

use super::markup;
use crate::{
    message::{Content, Part},
    model::{Delta, Finish, Response},
    tool::Toolbox,
};

/// A text is in a loop when one passage has come this often in a row…
const REPEATS: usize = 4;
/// …and the repeats are at least this long together. A ruler or a row of zeros is shorter.
const LEAST_LOOP_BYTES: usize = 400;
/// A text's last bytes, whose earlier place gives the length of the passage.
const PROBE_BYTES: usize = 48;
/// This much has to be dropped after a call before the rest is not waited for.
const INVENTED_BYTES: usize = 60;

/// A reply as far as it has been written.
#[derive(Default)]
pub(crate) struct Watch<'a> {
    /// The tools whose calls are looked for in the text, if any are.
    tools: Option<&'a Toolbox>,
    text: String,
    reasoning: String,
    /// A native call would be lost if the reply were stopped.
    has_native_call: bool,
    /// How many bytes must have been written before it is read again.
    next_look: usize,
}

impl<'a> Watch<'a> {
    pub(crate) fn new(tools: Option<&'a Toolbox>) -> Self {
        Self { tools, ..Self::default() }
    }

    /// Takes a delta, and returns what to keep of the reply if it should be stopped now.
    pub(crate) fn add(&mut self, delta: Delta<'_>) -> Option<Response> {
        match delta {
            Delta::Text(more) => self.text += more,
            Delta::Reasoning(more) => self.reasoning += more,
            Delta::Calling { .. } | Delta::Arguments { .. } => self.has_native_call = true,
            Delta::Counted(_) => return None,
            Delta::Reset => *self = Self::new(self.tools),
        }
        let written = self.text.len() + self.reasoning.len();
        if self.has_native_call || written < self.next_look {
            return None;
        }
        // Each look reads it all, so they grow rarer, and together take linear time.
        self.next_look = written + (written / 16).max(32);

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
}

/// If the text ends in a loop, where its second round begins.
fn loop_start(text: &str) -> Option<usize> {
    let probe_start = text.floor_char_boundary(text.len().checked_sub(PROBE_BYTES)?);
    let earlier = &text[..text.floor_char_boundary(text.len() - 1)];
    let period = probe_start - earlier.rfind(&text[probe_start..])?;
    let pairs = text.bytes().rev().zip(text.bytes().rev().skip(period));
    let repeated = pairs.take_while(|(later, earlier)| later == earlier).count();
    let is_loop = repeated >= period * (REPEATS - 1) && repeated + period >= LEAST_LOOP_BYTES;
    is_loop.then(|| text.floor_char_boundary(text.len() - repeated))
}
