//! The markers of all model families, read as one kind of token.
//!
//! `<tool_call>`, `<|tool_call_begin|>`, `[TOOL_CALLS]` and `<｜tool▁call▁begin｜>` differ in
//! brackets, case and separators. Without those, a short table of words covers them all.

use super::cursor::Cursor;

const MAX_BYTES: usize = 160;
const BRACKETS: [(char, char); 3] = [('<', '>'), ('[', ']'), ('◁', '▷')];
const QUOTES: [char; 2] = ['"', '\''];
const BARS: [char; 2] = ['|', '｜'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Opens a call, or a section of calls.
    Call,
    /// Opens a call and names its tool: `<function=NAME>`, `<invoke name="NAME">`.
    Function,
    /// Opens an argument and names it.
    Parameter,
    Key,
    Value,
    /// Stands between a tool's name and its arguments.
    Separator,
    /// Comes before the call's id.
    Id,
    Think,
    Channel,
    /// Ends a call or a message.
    End,
    /// Stands around a part of a message, and says nothing itself.
    Wrapper,
}

#[derive(Debug)]
pub(super) struct Tag<'a> {
    pub(super) kind: Kind,
    pub(super) closes: bool,
    /// Whether it is written like `<|this|>`, which no prose is.
    pub(super) is_special: bool,
    /// Whether it is written like `<this/>`.
    pub(super) is_empty: bool,
    /// What follows its word: `=NAME`, or attributes.
    pub(super) detail: &'a str,
}

impl<'a> Tag<'a> {
    /// Reads what stands between a tag's brackets.
    fn read(inner: &'a str) -> Option<Self> {
        let is_special = inner.starts_with(BARS) || inner.ends_with(BARS);
        let bare = inner.trim_matches(['|', '｜', '/']);
        let (head, detail) = bare.split_at(bare.find([' ', '=']).unwrap_or(bare.len()));
        // A namespace can come first, as in `<minimax:tool_call>`.
        let mut word = head.rsplit(['|', '｜', ':']).next()?.to_ascii_lowercase();
        word.retain(|c| c.is_ascii_alphanumeric());
        let kind = kind(word.trim_start_matches("longcat"), is_special)?;
        let closes = inner.trim_start_matches(BARS).starts_with('/')
            || (inner.ends_with(BARS) && !inner.starts_with(BARS))
            || (kind == Kind::Think && (word.starts_with("end") || word.ends_with("end")));
        Some(Self { kind, closes, is_special, is_empty: inner.ends_with('/'), detail })
    }

    /// Reads a tag of Kimi K3, such as `<|open|>call tool="x"<|sep|>`, and gives its length.
    fn read_spelt(text: &'a str) -> Option<(Self, usize)> {
        const END: &str = "<|sep|>";
        let opener =
            ["<|open|>", "<|close|>"].into_iter().find(|opener| text.starts_with(opener))?;
        let (inner, _) = text[opener.len()..text.floor_char_boundary(MAX_BYTES)].split_once(END)?;
        let (word, detail) = inner.split_at(inner.find(' ').unwrap_or(inner.len()));
        let kind = match word {
            "tools" => Kind::Call,
            "call" => Kind::Function,
            "argument" => Kind::Parameter,
            "think" => Kind::Think,
            "message" | "response" | "json" => Kind::Wrapper,
            _ => return None,
        };
        let closes = opener == "<|close|>";
        let tag = Self { kind, closes, is_special: true, is_empty: false, detail };
        Some((tag, opener.len() + inner.len() + END.len()))
    }

    pub(super) fn name(&self) -> Option<&'a str> {
        if let Some(name) = self.detail.strip_prefix('=') {
            return Some(name.trim().trim_matches(QUOTES));
        }
        ["name=", " tool=", " key="].into_iter().find_map(|key| self.attribute(key))
    }

    /// Whether an argument's tag says that its text is JSON.
    pub(super) fn holds_json(&self) -> bool {
        let is_typed =
            self.is_special && self.attribute(" type=").is_some_and(|name| name != "string");
        is_typed || self.attribute(" string=") == Some("false")
    }

    /// Whether it has attributes besides its name, which could be arguments.
    pub(super) fn says_more(&self) -> bool {
        self.detail.matches('=').count() > 1
    }

    fn attribute(&self, key: &str) -> Option<&'a str> {
        self.detail.split_once(key)?.1.split(QUOTES).nth(1)
    }

    pub(super) fn opens_call(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::Function) && !self.closes
    }

    pub(super) fn opens_argument(&self) -> bool {
        matches!(self.kind, Kind::Parameter | Kind::Key) && !self.closes
    }

    pub(super) fn ends_call(&self) -> bool {
        self.kind == Kind::End || (self.closes && matches!(self.kind, Kind::Call | Kind::Function))
    }
}

/// What a tag's word means, once it is in lower case and has only letters and digits.
fn kind(word: &str, is_special: bool) -> Option<Kind> {
    let without = |affix: &str| word.strip_prefix(affix).or(word.strip_suffix(affix));
    let opened = without("begin").or(without("start"));
    let ended = without("end");
    let kind = match opened.or(ended).unwrap_or(word) {
        "toolcall" | "toolcalls" | "toolcallssection" | "functioncall" | "functioncalls"
        | "tooluse" | "toolrequest" => Kind::Call,
        "python" | "pythontag" | "action" if is_special => Kind::Call,
        "function" | "invoke" => Kind::Function,
        "parameter" | "param" => Kind::Parameter,
        "argkey" => Kind::Key,
        "argvalue" => Kind::Value,
        "args" | "toolsep" | "toolcallargument" => Kind::Separator,
        "callid" => Kind::Id,
        "think" | "thinking" | "thought" | "reasoning" => Kind::Think,
        "" if is_special && opened.is_some() => Kind::Channel,
        "channel" if is_special => Kind::Channel,
        "" | "call" | "return" | "eomid" | "eotid" | "eom" | "eot" | "im" | "ofsentence"
        | "ofmsg"
            if is_special && opened.is_none() =>
        {
            Kind::End
        }
        _ => return None,
    };
    if ended.is_some() && kind == Kind::Call {
        return Some(Kind::End);
    }
    Some(kind)
}

/// The text between the brackets that `text` starts with, and the length of it all.
fn bracketed(text: &str) -> Option<(&str, usize)> {
    let (open, close) = BRACKETS.into_iter().find(|(open, _)| text.starts_with(*open))?;
    let body = &text[open.len_utf8()..text.floor_char_boundary(MAX_BYTES)];
    let (inner, after) = body.split_at(body.find([open, close, '\n'])?);
    if !after.starts_with(close) {
        return None;
    }
    // Square brackets are common in prose, so only `[SHOUTED_WORDS]` count.
    if open == '[' && !inner.chars().all(|c| c.is_ascii_uppercase() || matches!(c, '_' | '/')) {
        return None;
    }
    Some((inner, open.len_utf8() + inner.len() + close.len_utf8()))
}

impl<'a> Cursor<'a> {
    /// Moves past the tag that stands here, if one does.
    pub(super) fn tag(&mut self) -> Option<Tag<'a>> {
        if let Some((tag, length)) = Tag::read_spelt(self.rest()) {
            self.take(length);
            return Some(tag);
        }
        let (inner, length) = bracketed(self.rest())?;
        let tag = Tag::read(inner)?;
        self.take(length);
        Some(tag)
    }

    /// Moves past any space and the tag after it, if `wanted` accepts that tag.
    pub(super) fn tag_if(&mut self, wanted: impl Fn(&Tag<'a>) -> bool) -> Option<Tag<'a>> {
        let mut after = *self;
        after.skip_space();
        let tag = after.tag().filter(wanted)?;
        *self = after;
        Some(tag)
    }

    /// Moves past the next tag, and gives the text before it too. Without one, moves to the end.
    pub(super) fn next_tag(&mut self) -> Option<(&'a str, Tag<'a>)> {
        let start = self.rest();
        loop {
            self.take_while(|c| !matches!(c, '<' | '[' | '◁'));
            let before = &start[..start.len() - self.rest().len()];
            if let Some(tag) = self.tag() {
                return Some((before, tag));
            }
            self.take(self.rest().chars().next()?.len_utf8());
        }
    }

    /// Moves past the first tag that `wanted` accepts and says whether there is one. Without one,
    /// moves to the end.
    pub(super) fn skip_past(&mut self, wanted: impl Fn(&Tag<'_>) -> bool) -> bool {
        while let Some((_, tag)) = self.next_tag() {
            if wanted(&tag) {
                return true;
            }
        }
        false
    }

    /// Moves past a marker that ends a call or a message, if one stands here.
    pub(super) fn end_marker(&mut self) -> bool {
        self.tag_if(Tag::ends_call).is_some()
    }
}
