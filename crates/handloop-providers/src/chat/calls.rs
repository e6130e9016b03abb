//! Puts calls together from their pieces.
//!
//! By the protocol, a call's first piece has its index, id and name, and the others its index and
//! more arguments. Servers get each of these wrong, so none is trusted alone. The surest sign of a
//! new call is a name that comes when the arguments before it are whole.

use std::collections::BTreeMap;

use handloop::{Delta, Deltas, ToolCall};
use serde_json::value::RawValue;

use super::wire::CallPiece;
use crate::json::{as_text, object_of};

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// The latest call under each `index`, which is a key and not a position.
    by_index: BTreeMap<i64, usize>,
    by_id: BTreeMap<String, usize>,
    /// The watchers know the names of all calls before this position.
    announced: usize,
}

/// Whether a piece is from a whole message, whose calls never continue one another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    Fragment,
}

#[derive(Default)]
struct Call {
    id: String,
    name: String,
    /// A piece that begins with all of these replaces them, and any other is added.
    arguments: String,
    /// All the pieces end to end, once that differs. They can repeat the start by chance.
    joined: Option<String>,
    has_changing_ids: bool,
    extra_content: Option<String>,
}

/// What one piece has of a call. Any of it can be empty.
#[derive(Clone, Copy)]
struct Fragment<'a> {
    index: Option<i64>,
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

impl Calls {
    pub(super) fn add(&mut self, piece: CallPiece<'_>, extent: Extent, deltas: Deltas<'_>) {
        let function = piece.function.unwrap_or_default();
        let arguments = function.arguments.map(|raw| as_text(raw).unwrap_or(raw.get().into()));
        let arguments = arguments.unwrap_or_default();
        let fragment = Fragment {
            index: piece.index,
            id: &piece.id,
            name: &function.name,
            arguments: &arguments,
        };

        let continued = if extent == Extent::Fragment { self.continued_by(fragment) } else { None };
        let at = continued.unwrap_or(self.calls.len());
        if continued.is_none() {
            self.announce(deltas);
            self.calls.push(Call::default());
        }
        if let Some(index) = fragment.index {
            self.by_index.insert(index, at);
        }
        let call = &mut self.calls[at];
        if call.id.is_empty() && !fragment.id.is_empty() {
            self.by_id.insert(fragment.id.into(), at);
        }
        let more = call.add(fragment);
        if let Some(extra) = piece.extra_content {
            call.extra_content = Some(object_of("extra_content", extra));
        }
        if !more.is_empty() {
            self.announce(deltas);
            deltas.send(Delta::Arguments { index: at as u64, text: more });
        }
    }

    /// Tells the watchers of new calls. It waits for what follows a name, which can come in pieces.
    pub(super) fn announce(&mut self, deltas: Deltas<'_>) {
        while let Some(call) = self.calls.get(self.announced) {
            let is_last = self.announced + 1 == self.calls.len();
            if call.name.is_empty() && is_last {
                return;
            }
            deltas.send(Delta::Calling { index: self.announced as u64, name: &call.name });
            self.announced += 1;
        }
    }

    /// The position of the call that a fragment is more of.
    fn continued_by(&self, fragment: Fragment<'_>) -> Option<usize> {
        let known = match fragment.index {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.by_id.get(fragment.id).copied().or(self.calls.len().checked_sub(1)),
        };
        if let Some(at) = known {
            return self.calls[at].goes_on_with(fragment).then_some(at);
        }
        // A new index begins a call, unless that has an earlier one's id and finishes it.
        let at = *self.by_id.get(fragment.id)?;
        let call = &self.calls[at];
        let adds_to_it = !fragment.arguments.is_empty() || !call.arguments.is_empty();
        let is_unfinished = call.name == fragment.name && !call.is_whole() && adds_to_it;
        (fragment.name.is_empty() || is_unfinished).then_some(at)
    }

    /// Each call, with its `extra_content`.
    pub(super) fn finish(self) -> Vec<(ToolCall, Option<String>)> {
        let mut finished = Vec::new();
        for (at, call) in self.calls.iter().enumerate() {
            // Under another index it began again, and its arguments went there.
            let is_false_start = call.arguments.is_empty()
                && self
                    .by_id
                    .get(&call.id)
                    .is_some_and(|later| *later > at && self.calls[*later].name == call.name);
            if is_false_start {
                continue;
            }
            let arguments = match &call.joined {
                Some(joined) if is_json(joined) => joined,
                _ if matches!(call.arguments.trim(), "" | "null") => "{}",
                _ => &call.arguments,
            };
            let made = ToolCall::new(&call.name, arguments).with_provider_id(&call.id);
            finished.push((made, call.extra_content.clone()));
        }
        finished
    }
}

impl Call {
    /// Whether a fragment in this call's place is more of it, and not the start of another.
    fn goes_on_with(&self, fragment: Fragment<'_>) -> bool {
        if fragment.name.is_empty() || self.name.is_empty() {
            return true;
        }
        let has_same_id = !fragment.id.is_empty() && fragment.id == self.id;
        let has_other_id = !fragment.id.is_empty() && !self.id.is_empty() && !has_same_id;
        if fragment.name != self.name {
            let could_be_same_call = has_same_id || (fragment.index.is_some() && !has_other_id);
            return could_be_same_call && self.arguments.is_empty();
        }
        if self.arguments.is_empty() {
            return !has_other_id || !fragment.arguments.is_empty() || self.has_changing_ids;
        }
        if !self.is_whole() {
            return true;
        }
        if has_other_id {
            return self.has_changing_ids && !fragment.arguments.starts_with('{');
        }
        let is_repeated =
            fragment.arguments == self.arguments && (has_same_id || self.joined.is_some());
        is_repeated || self.arguments == "{}" || !fragment.arguments.starts_with('{')
    }

    /// Returns what is new of the arguments.
    fn add<'a>(&mut self, fragment: Fragment<'a>) -> &'a str {
        if self.id.is_empty() {
            self.id = fragment.id.into();
        }
        self.has_changing_ids |= !fragment.id.is_empty() && fragment.id != self.id;
        self.name += fragment.name.strip_prefix(self.name.as_str()).unwrap_or(fragment.name);

        let more =
            fragment.arguments.strip_prefix(self.arguments.as_str()).unwrap_or(fragment.arguments);
        if more.len() < fragment.arguments.len() {
            self.joined.get_or_insert_with(|| self.arguments.clone());
        }
        if let Some(joined) = &mut self.joined {
            joined.push_str(fragment.arguments);
        }
        self.arguments += more;
        more
    }

    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && is_json(&self.arguments)
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}
