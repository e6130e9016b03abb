//! Finds calls that a model wrote as text, in one pass from left to right.
//!
//! A call in markers counts anywhere outside quoted code and reasoning. One without markers counts
//! as the whole reply, or where it is [narrated](narration). A call takes its text with it, so
//! markers in its arguments mean nothing.

mod calls;
mod narration;
mod tag;

use std::borrow::Cow;

use super::lenient::{Cursor, Fault, Node};
use crate::tool::Toolbox;
use calls::Calls;
use tag::{Kind, Tag};

/// A whole call, not yet checked against any tool.
#[derive(Debug)]
pub(super) struct Written {
    pub(super) name: String,
    pub(super) arguments: Node,
}

pub(super) struct Found<'a> {
    /// The text without calls and leading reasoning; borrowed if there was neither.
    pub(super) prose: Cow<'a, str>,
    pub(super) calls: Vec<Written>,
    /// What is wrong with the first call that could not be read.
    pub(super) fault: Option<Fault>,
    /// Whether the text goes on in words after its last call.
    pub(super) ends_in_prose: bool,
    /// The bytes after the last call that were dropped, since they were written without its result.
    pub(super) dropped: usize,
}

/// Without tools, a reply can hold no call, and only its reasoning is taken out.
pub(super) fn scan<'a>(text: &'a str, tools: &Toolbox) -> Found<'a> {
    let mut scan = Scan {
        tools,
        cursor: Cursor::new(text),
        prose: String::new(),
        has_words: false,
        calls: Vec::new(),
        fault: None,
        whole_tries: 3,
        brace_tries: 16,
        dropped: 0,
        ends_in_prose: false,
    };
    scan.whole_reply();
    while !scan.cursor.rest().is_empty() {
        scan.piece();
    }
    let Scan { prose, calls, fault, ends_in_prose, dropped, .. } = scan;
    let prose =
        if prose.len() == text.len() { text.into() } else { prose.trim().to_owned().into() };
    Found { prose, calls, fault, ends_in_prose, dropped }
}

struct Scan<'a, 't> {
    tools: &'t Toolbox,
    cursor: Cursor<'a>,
    prose: String,
    has_words: bool,
    calls: Vec<Written>,
    fault: Option<Fault>,
    /// Each try can read to the end of the text, so their number is bounded.
    whole_tries: u8,
    brace_tries: u8,
    dropped: usize,
    ends_in_prose: bool,
}

impl<'a> Scan<'a, '_> {
    fn piece(&mut self) {
        let rest = self.cursor.rest();
        let follows_call = !self.calls.is_empty() && !self.ends_in_prose;
        let may_be_markup =
            rest.starts_with(char::is_whitespace) || self.cursor.clone().tag().is_some();
        if follows_call && !may_be_markup && narration::claims_result(rest) {
            return self.drop_the_rest();
        }
        if follows_call && rest.starts_with(char::is_whitespace) && narration::claims_result(rest) {
            return self.keep(rest.len() - rest.trim_start().len());
        }
        let code = quoted(rest, self.at_line_start(), self.has_words);
        if self.narrated(code) {
            return;
        }
        if let Some(bytes) = code {
            return self.keep(bytes);
        }
        let mut after = self.cursor;
        let Some(tag) = after.tag() else {
            let first = rest.chars().next().map_or(0, char::len_utf8);
            let plain = rest[first..].find(['<', '[', '`', '~', '◁', '\n', '{']);
            return self.keep(plain.map_or(rest.len(), |at| first + at));
        };
        let tag_bytes = rest.len() - after.rest().len();
        match tag.kind {
            Kind::Think | Kind::Channel if tag.closes => {
                self.end_of_prompted_reasoning(after, tag_bytes)
            }
            Kind::Think => self.reasoning(after, Kind::Think),
            Kind::Channel => self.channel(after, tag_bytes),
            Kind::Call | Kind::Function if !tag.closes && !self.tools.is_empty() => {
                match calls::marked(&tag, &mut after, self.tools) {
                    Some(calls) => self.found(calls, after),
                    None => self.keep(tag_bytes),
                }
            }
            _ if tag.ends_call() && (!self.calls.is_empty() || tag.is_special) => {
                self.cursor = after
            }
            _ => self.keep(tag_bytes),
        }
    }

    /// Takes the call that is narrated here, if one is. `code` is the length of the code here.
    fn narrated(&mut self, code: Option<usize>) -> bool {
        let rest = self.cursor.rest();
        if self.tools.is_empty() || self.fault.is_some() || !self.calls.is_empty() {
            return false;
        }
        if code.is_none()
            && (rest.starts_with('{') || rest.starts_with("[{"))
            && self.brace_tries > 0
        {
            self.brace_tries -= 1;
        } else if !rest.starts_with('`') {
            return false;
        }
        let mut after = self.cursor;
        let Some(calls) = narration::read(&self.prose, &mut after, code, self.tools) else {
            return false;
        };
        self.found(calls, after);
        self.drop_the_rest();
        true
    }

    /// Drops what a model wrote after a call, without its result. If reasoning ends later on, all
    /// this was a draft, and the scan goes on from there.
    fn drop_the_rest(&mut self) {
        let (rest, mut ahead) = (self.cursor.rest(), self.cursor);
        while let Some((_, tag)) = ahead.next_tag() {
            if tag.closes && matches!(tag.kind, Kind::Think | Kind::Channel) {
                return self.end_of_prompted_reasoning(ahead, 0);
            }
        }
        self.ends_in_prose = !rest.trim().is_empty() && !narration::claims_result(rest);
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
        (self.cursor, self.ends_in_prose) = (after, false);
        match calls {
            _ if self.fault.is_some() => {}
            Ok(calls) => self.calls.extend(calls),
            Err(fault) => self.fault = Some(fault),
        }
    }

    fn whole_reply(&mut self) {
        if self.whole_tries == 0 || self.tools.is_empty() || self.has_words {
            return;
        }
        self.whole_tries -= 1;
        match calls::unmarked(self.cursor, self.tools) {
            Some(Ok(calls)) if calls.is_empty() => self.keep(self.cursor.rest().len()),
            Some(calls) => self.found(calls, Cursor::new("")),
            None => {}
        }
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
        let had_calls = self.fault.take().is_some() | !std::mem::take(&mut self.calls).is_empty();
        let is_inside_sentence = self.prose.ends_with([' ', '"', '\'', '“', '(']);
        let is_mention = is_inside_sentence && !after.rest().starts_with('\n') && !had_calls;
        if is_mention {
            return self.keep(tag_bytes);
        }
        (self.cursor, self.has_words) = (after, false);
        self.prose.clear();
        self.whole_reply();
    }

    /// Reads a header such as `<|channel|>commentary to=functions.shell<|message|>`.
    fn channel(&mut self, mut after: Cursor<'a>, tag_bytes: usize) {
        const MESSAGE: &str = "<|message|>";
        let near = &after.rest()[..after.rest().floor_char_boundary(200)];
        if near.starts_with("thought") {
            return self.reasoning(after, Kind::Channel);
        }
        let header = after.take(near.find(MESSAGE).unwrap_or(near.len()));
        let is_whole = after.eat(MESSAGE);
        // The recipient can also stand just before the channel.
        let before =
            &self.prose[self.prose.ceil_char_boundary(self.prose.len().saturating_sub(200))..];
        let before = before.rsplit(char::is_whitespace).next().filter(|it| it.starts_with("to="));
        let before = before.unwrap_or_default().to_owned();
        let recipient = [header, &before].into_iter().find_map(|text| text.split_once("to="));
        match recipient.and_then(|(_, name)| name.split([' ', '<', '\n']).next()) {
            Some(name) if !self.tools.is_empty() => {
                let call =
                    if is_whole { calls::with_json(name, &mut after) } else { Err(Fault::CutOff) };
                self.prose.truncate(self.prose.len() - before.len());
                self.found(call.map(|call| vec![call]), after);
            }
            _ if !is_whole => self.keep(tag_bytes),
            _ if header.contains("analysis") => self.reasoning(after, Kind::End),
            _ => self.cursor = after,
        }
    }
}

/// The length of the Markdown code or quotation that `text` starts with. An opening that is never
/// closed is given by itself if it is inline, and takes all the rest if it is a fence.
fn quoted(text: &str, at_line_start: bool, after_prose: bool) -> Option<usize> {
    let line = |from: usize| text[from..].find('\n').map_or(text.len(), |end| from + end);
    if text.starts_with("\n>") || (text.starts_with('>') && !after_prose) {
        return Some(line(1));
    }
    if after_prose && (text.starts_with("\n\n    ") || text.starts_with("\n\n\t")) {
        let lines = text[2..].split_inclusive('\n');
        let block = lines.take_while(|line| line.starts_with("    ") || line.starts_with('\t'));
        return Some(2 + block.map(str::len).sum::<usize>());
    }
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let run = |from: usize| text[from..].find(|c| c != mark).unwrap_or(text.len() - from);
    let width = run(0);
    let is_fence = width >= 3 && (mark == '`' || at_line_start);
    if mark == '~' && !is_fence {
        return Some(width);
    }
    let (mut at, mut first_line) = (width, true);
    while let Some(next) = text[at..].find([mark, '\n']) {
        let start = at + next;
        if text[start..].starts_with('\n') {
            if !is_fence && text[start + 1..].trim_start_matches([' ', '\r']).starts_with('\n') {
                break;
            }
            (at, first_line) = (start + 1, false);
            continue;
        }
        at = start + run(start);
        let alone = text[..start].trim_end_matches([' ', '\t']).ends_with('\n')
            || text[at..].trim_start_matches([' ', '\r']).starts_with('\n');
        // A run with a language after it opens a fence inside this one.
        let opens = text[at..].starts_with(char::is_alphanumeric);
        let closes_fence = at - start >= width && (first_line || (alone && !opens));
        if if is_fence { closes_fence } else { at - start == width } {
            return Some(at);
        }
    }
    Some(if is_fence { text.len() } else { width })
}

impl Cursor<'_> {
    /// Moves past the first tag that `wanted` accepts, or to the end.
    fn skip_past(&mut self, wanted: impl Fn(&Tag<'_>) -> bool) {
        while self.next_tag().is_some_and(|(_, tag)| !wanted(&tag)) {}
    }
}
