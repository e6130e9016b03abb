//! Finds calls that a model wrote as text, in one pass from left to right.
//!
//! A call is plainly meant if it is the whole reply, or stands in markers at the reply's end, set apart
//! from any prose. Any other is [amid prose](Found::is_amid_prose). A call takes its text with it, so
//! markers in its arguments mean nothing.

mod calls;
mod imitation;
mod literal;
mod narration;
mod quoted;

use std::borrow::Cow;

use super::{
    cursor::Cursor,
    node::Fault,
    tag::{Kind, Tag},
};
use crate::{tool::Toolbox, wording::AS_TEXT};
use calls::Whole;
use literal::{Calls, Written, is_name_char};
use quoted::{Place, quoted_length};

/// Each try can read to the end of the text, so their number is bounded.
const WHOLE_REPLY_TRIES: u8 = 3;
const NARRATION_TRIES: u8 = 16;
/// No channel's header is longer.
const HEADER_BYTES: usize = 200;

const ANSWER_HEADINGS: [&str; 4] = ["[ANSWER]", "[FINAL", "<answer>", "<final"];

pub(crate) struct Found<'a> {
    /// The text without calls and leading reasoning; borrowed if there was neither.
    pub(crate) prose: Cow<'a, str>,
    pub(crate) calls: Vec<Written>,
    /// What is wrong with the first call that could not be read.
    pub(crate) fault: Option<Fault>,
    /// Whether the text goes on in words after its last call.
    pub(crate) ends_in_prose: bool,
    /// Whether the calls stand among words in such a way that they may only be quoted.
    pub(crate) is_amid_prose: bool,
    /// The bytes after the last call that were dropped, since they were written without its result.
    pub(crate) dropped: usize,
    /// Whether the whole text only resembles a call, in no model's format.
    pub(crate) is_imitation: bool,
}

/// Without tools, a reply can hold no call, and only its reasoning is taken out.
pub(crate) fn scan<'a>(text: &'a str, tools: &Toolbox) -> Found<'a> {
    let mut scan = Scan {
        tools,
        cursor: Cursor::new(text),
        prose: String::new(),
        has_words: false,
        calls: Vec::new(),
        fault: None,
        whole_reply_tries: WHOLE_REPLY_TRIES,
        narration_tries: NARRATION_TRIES,
        dropped: 0,
        ends_in_prose: false,
        is_amid_prose: false,
        is_imitation: false,
    };
    scan.whole_reply();
    while !scan.cursor.rest().is_empty() {
        scan.piece();
    }
    let Scan { prose, calls, fault, ends_in_prose, is_amid_prose, dropped, is_imitation, .. } =
        scan;
    let prose =
        if prose.len() == text.len() { text.into() } else { prose.trim().to_owned().into() };
    Found { prose, calls, fault, ends_in_prose, is_amid_prose, dropped, is_imitation }
}

struct Scan<'a, 't> {
    tools: &'t Toolbox,
    cursor: Cursor<'a>,
    prose: String,
    /// Whether the prose is more than space.
    has_words: bool,
    calls: Vec<Written>,
    fault: Option<Fault>,
    whole_reply_tries: u8,
    narration_tries: u8,
    dropped: usize,
    ends_in_prose: bool,
    is_amid_prose: bool,
    is_imitation: bool,
}

impl<'a> Scan<'a, '_> {
    /// Moves past the next piece of the text, and keeps it unless it is markup.
    fn piece(&mut self) {
        let rest = self.cursor.rest();
        if !self.calls.is_empty() && self.fault.is_none() {
            return self.after_call();
        }
        let place = Place { is_line_start: self.at_line_start(), follows_prose: self.has_words };
        let code = quoted_length(rest, place);
        if let Some((calls, after)) = self.narrated(code) {
            self.is_amid_prose = true;
            self.found(calls, after);
            return self.drop_the_rest();
        }
        if let Some(bytes) = code {
            return self.keep(bytes);
        }
        let mut after = self.cursor;
        if let Some(tag) = after.tag() {
            return self.tag(&tag, after);
        }
        self.keep(plain_length(rest));
    }

    /// Only more markup can follow a call. Anything else was written without the call's result.
    fn after_call(&mut self) {
        self.cursor.skip_space();
        let mut after = self.cursor;
        match after.tag() {
            Some(tag) => self.tag(&tag, after),
            None => self.drop_the_rest(),
        }
    }

    fn tag(&mut self, tag: &Tag<'_>, mut after: Cursor<'a>) {
        let tag_bytes = self.cursor.rest().len() - after.rest().len();
        match tag.kind {
            Kind::Think | Kind::Channel if tag.closes => {
                self.end_of_prompted_reasoning(after, tag_bytes)
            }
            Kind::Think if self.is_heading(after) => self.keep(tag_bytes),
            Kind::Think => self.reasoning(after, Kind::Think),
            Kind::Wrapper => self.cursor = after,
            Kind::Channel => self.channel(after, tag_bytes),
            Kind::Call | Kind::Function if !tag.closes && !self.tools.is_empty() => {
                match calls::marked(tag, &mut after, self.tools) {
                    Some(calls) => {
                        self.is_amid_prose |=
                            self.has_words && !narration::is_set_apart(&self.prose);
                        self.found(calls, after);
                    }
                    None => self.keep(tag_bytes),
                }
            }
            _ if tag.ends_call() && (!self.calls.is_empty() || tag.is_special) => {
                self.cursor = after
            }
            _ => self.keep(tag_bytes),
        }
    }

    /// The call that is narrated here, and the place after it. `code` is the length of the code here.
    fn narrated(&mut self, code: Option<usize>) -> Option<(Calls, Cursor<'a>)> {
        if self.tools.is_empty() || self.fault.is_some() || !self.calls.is_empty() {
            return None;
        }
        let mut after = self.cursor;
        if let Some(bytes) = code {
            let calls = narration::in_code(&self.prose, after.take(bytes), self.tools)?;
            return Some((calls, after));
        }
        if !narration::may_begin(&self.prose, after.rest(), self.tools) {
            return None;
        }
        self.narration_tries = self.narration_tries.checked_sub(1)?;
        let calls = narration::in_text(&self.prose, &mut after, self.tools)?;
        Some((calls, after))
    }

    /// Drops what a model wrote after a call, without its result. If reasoning ends later on, all
    /// this was a draft, and the scan goes on from there.
    fn drop_the_rest(&mut self) {
        let (rest, mut ahead) = (self.cursor.rest(), self.cursor);
        if ahead.skip_past(|tag| tag.closes && matches!(tag.kind, Kind::Think | Kind::Channel)) {
            return self.end_of_prompted_reasoning(ahead, 0);
        }
        // A tag begins a result that the model has made up, which shows that it meant the call.
        self.ends_in_prose = !rest.trim().is_empty() && !rest.trim_start().starts_with('<');
        self.is_amid_prose |= self.ends_in_prose;
        self.dropped = rest.len();
        self.cursor = ahead;
    }

    fn keep(&mut self, bytes: usize) {
        let text = self.cursor.take(bytes);
        let has_words = !text.trim().is_empty();
        self.has_words |= has_words;
        self.ends_in_prose |= has_words;
        self.prose.push_str(text);
    }

    fn at_line_start(&self) -> bool {
        // Bounded, so that a long run of spaces is not walked again for each piece.
        let mut back = self.prose.bytes().rev().take(8).skip_while(|byte| *byte == b' ');
        back.next().is_none_or(|byte| byte == b'\n')
    }

    /// After a call that cannot be read, nobody knows where its strings end, so none that follows
    /// can be trusted.
    fn found(&mut self, calls: Calls, after: Cursor<'a>) {
        self.cursor = after;
        self.ends_in_prose = false;
        if self.fault.is_some() {
            return;
        }
        match calls {
            Ok(calls) => self.calls.extend(calls),
            Err(fault) => self.fault = Some(fault),
        }
    }

    /// Takes the rest as a call without markers, if it is one and no prose came before.
    fn whole_reply(&mut self) {
        if self.whole_reply_tries == 0 || self.tools.is_empty() || self.has_words {
            return;
        }
        self.whole_reply_tries -= 1;
        if let Some(answer) = self.cursor.rest().trim_start().strip_prefix(AS_TEXT) {
            let answer = answer.trim_end();
            self.cursor = Cursor::new(answer.strip_suffix("</as_text>").unwrap_or(answer));
            return self.keep(self.cursor.rest().len());
        }
        let whole = calls::unmarked(self.cursor, self.tools);
        if !matches!(whole, Whole::Calls(_))
            && let Some(calls) = imitation::read(self.cursor.rest(), self.tools)
        {
            self.is_imitation = true;
            return self.found(calls, Cursor::new(""));
        }
        match whole {
            Whole::Prose => {}
            Whole::Data => self.keep(self.cursor.rest().len()),
            Whole::Calls(calls) => self.found(calls, Cursor::new("")),
        }
    }

    /// Whether the tag before `after` only heads a part of the answer, as in `[REASONING] … [ANSWER] 42`.
    /// Reasoning that is never closed takes all the rest, so that would vanish.
    fn is_heading(&self, mut after: Cursor<'a>) -> bool {
        let rest = self.cursor.rest();
        if self.has_words || after.skip_past(|tag| tag.kind == Kind::Think && tag.closes) {
            return false;
        }
        let is_model_token = rest.starts_with("[THINK]") || !rest.starts_with('[');
        !is_model_token || ANSWER_HEADINGS.iter().any(|heading| rest.contains(heading))
    }

    /// Passes over reasoning. In the middle of prose it stays, since it may be only a mention.
    fn reasoning(&mut self, mut after: Cursor<'a>, kind: Kind) {
        after.skip_past(|tag| match kind {
            Kind::End => tag.is_special && tag.kind == Kind::End,
            _ => tag.kind == kind && tag.closes,
        });
        if self.has_words && kind == Kind::Think {
            return self.keep(self.cursor.rest().len() - after.rest().len());
        }
        self.cursor = after;
        self.whole_reply();
    }

    /// Some chat templates open the reasoning themselves, so all that came before was a draft.
    fn end_of_prompted_reasoning(&mut self, after: Cursor<'a>, tag_bytes: usize) {
        let had_calls = self.fault.is_some() || !self.calls.is_empty();
        self.fault = None;
        self.calls.clear();
        self.is_amid_prose = false;
        let is_inside_sentence = self.prose.ends_with([' ', '"', '\'', '“', '(']);
        let is_mention = is_inside_sentence && !after.rest().starts_with('\n') && !had_calls;
        if is_mention {
            return self.keep(tag_bytes);
        }
        self.cursor = after;
        self.has_words = false;
        self.prose.clear();
        self.whole_reply();
    }

    /// Reads a header such as `<|channel|>commentary to=functions.shell<|message|>`.
    fn channel(&mut self, mut after: Cursor<'a>, tag_bytes: usize) {
        const MESSAGE: &str = "<|message|>";
        let near = &after.rest()[..after.rest().floor_char_boundary(HEADER_BYTES)];
        if near.starts_with("thought") {
            return self.reasoning(after, Kind::Channel);
        }
        let header = after.take(near.find(MESSAGE).unwrap_or(near.len()));
        let is_whole = after.eat(MESSAGE);
        // The recipient can also stand just before the channel.
        let before = self.trailing_recipient().to_owned();
        if !self.tools.is_empty()
            && let Some(name) = recipient(header).or(recipient(&before))
        {
            let call =
                if is_whole { calls::with_json(name, &mut after) } else { Err(Fault::CutOff) };
            if !before.is_empty() {
                self.prose.truncate(self.prose.len() - before.len());
                self.has_words = !self.prose.trim().is_empty();
            }
            self.is_amid_prose |= self.has_words && !narration::is_set_apart(&self.prose);
            self.found(call.map(|call| vec![call]), after);
        } else if !is_whole {
            self.keep(tag_bytes);
        } else if header.contains("analysis") {
            self.reasoning(after, Kind::End);
        } else {
            self.cursor = after;
        }
    }

    /// The prose's last word if that is like `to=functions.shell`, and otherwise nothing.
    fn trailing_recipient(&self) -> &str {
        let start = self.prose.ceil_char_boundary(self.prose.len().saturating_sub(HEADER_BYTES));
        let last_word = self.prose[start..].rsplit(char::is_whitespace).next().unwrap_or_default();
        if last_word.starts_with("to=") { last_word } else { "" }
    }
}

/// How much of a text can be kept before anything could begin that is not plain words.
fn plain_length(text: &str) -> usize {
    let first = text.chars().next().map_or(0, char::len_utf8);
    let Some(length) = text[first..].find(['<', '[', '`', '~', '◁', '\n', '{', '(']) else {
        return text.len();
    };
    let plain = &text[..first + length];
    // A call in Python's syntax begins with the name before its bracket.
    let before_name = plain.trim_end_matches(is_name_char);
    if text[plain.len()..].starts_with('(') && !before_name.is_empty() {
        return before_name.len();
    }
    plain.len()
}

fn recipient(header: &str) -> Option<&str> {
    let (_, name) = header.split_once("to=")?;
    name.split([' ', '<', '\n']).next()
}
