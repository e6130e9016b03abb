//! Most events of a stream differ from the one before only in their new text. To compare the rest is
//! several times faster than to parse it.

use std::ops::Range;

use serde_json::{Deserializer, value::RawValue};

use super::wire::{Choice, Chunk, Piece};

/// An event that added one text to the reply. All else in it, such as its id or usage, changes nothing if it comes again.
pub(super) struct Pattern {
    pub(super) kind: Kind,
    event: Box<str>,
    text: Range<usize>,
    /// OpenAI pads each event with random letters, to hide its text's length.
    padding: Option<Range<usize>>,
}

/// What the text is more of.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Content,
    /// It has the name of its field.
    Reasoning(&'static str),
    /// It has the call's index.
    Arguments(Option<i64>),
}

impl Pattern {
    /// The pattern of an event, if it has one. `chunk` must be borrowed from `event`.
    pub(super) fn of(event: &str, chunk: &Chunk<'_>) -> Option<Self> {
        let [Choice { index: None | Some(0), delta: Some(piece), finish_reason, .. }] =
            chunk.choices.as_deref()?
        else {
            return None;
        };
        if !finish_reason.is_empty() {
            return None;
        }
        let (kind, text) = only_text(piece)?;
        let place = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - event.as_ptr().addr();
            start..start + value.get().len()
        };
        Some(Self {
            kind,
            event: event.into(),
            text: place(text),
            padding: chunk.obfuscation.map(place),
        })
    }

    /// The string that an event has in the place of this one's text, if the two are otherwise the same.
    pub(super) fn text_of<'a>(&self, event: &'a str) -> Option<&'a RawValue> {
        let mut unread = Unread { pattern: &self.event, compared: 0, event };
        if let Some(padding) = &self.padding
            && padding.start < self.text.start
        {
            unread.string_at(padding)?;
        }
        let text = unread.string_at(&self.text)?;
        if let Some(padding) = &self.padding
            && padding.start > self.text.start
        {
            unread.string_at(padding)?;
        }
        (*unread.event == self.event[unread.compared..]).then_some(text)
    }
}

/// The rest of an event, after a start that fits the first `compared` bytes of a pattern.
struct Unread<'p, 'a> {
    pattern: &'p str,
    compared: usize,
    event: &'a str,
}

impl<'a> Unread<'_, 'a> {
    /// Compares as far as a gap in the pattern, and reads the string that the event has there.
    fn string_at(&mut self, gap: &Range<usize>) -> Option<&'a RawValue> {
        let rest = self.event.strip_prefix(&self.pattern[self.compared..gap.start])?;
        let mut values = Deserializer::from_str(rest).into_iter::<&RawValue>();
        let value = values.next()?.ok()?;
        self.event = &rest[values.byte_offset()..];
        self.compared = gap.end;
        value.get().starts_with('"').then_some(value)
    }
}

/// The text of a piece that has nothing else.
fn only_text<'a>(piece: &Piece<'a>) -> Option<(Kind, &'a RawValue)> {
    let Piece {
        content,
        refusal,
        reasoning_content,
        reasoning,
        reasoning_details,
        annotations,
        tool_calls,
        extra_content: None,
    } = piece
    else {
        return None;
    };
    let has_lists = reasoning_details.as_ref().is_some_and(|list| !list.is_empty())
        || annotations.as_ref().is_some_and(|list| !list.is_empty());
    if has_lists || !refusal.is_empty() {
        return None;
    }
    let mut arguments = None;
    if let Some([call, others @ ..]) = tool_calls.as_deref() {
        let function = call.function.as_ref()?;
        let is_plain =
            call.id.is_empty() && function.name.is_empty() && call.extra_content.is_none();
        if !is_plain || !others.is_empty() {
            return None;
        }
        arguments = Some((Kind::Arguments(call.index), function.arguments?));
    }
    let prose = [
        (Kind::Content, *content),
        (Kind::Reasoning("reasoning_content"), *reasoning_content),
        (Kind::Reasoning("reasoning"), *reasoning),
    ];
    let prose = prose.into_iter().filter_map(|(kind, text)| Some((kind, text?)));
    let mut texts = prose.filter(|(_, text)| text.get() != "\"\"").chain(arguments);
    let first = texts.next()?;
    texts.next().is_none().then_some(first)
}
