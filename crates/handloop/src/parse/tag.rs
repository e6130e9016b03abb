//! The markers of all model families, read as one kind of token.
//!
//! `<tool_call>`, `<|tool_call_begin|>`, `[TOOL_CALLS]` and `<｜tool▁call▁begin｜>` differ in
//! brackets, case and separators. Without those, a short table of words covers them all.

use crate::reading::lenient::Cursor;

const MAX_BYTES: usize = 160;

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
    pub(super) fn name(&self) -> Option<&'a str> {
        let quotes = ['"', '\''];
        match self.detail.strip_prefix('=') {
            Some(name) => Some(name.trim().trim_matches(quotes)),
            None => self.detail.split_once("name=")?.1.split(quotes).nth(1),
        }
    }

    pub(super) fn opens_call(&self) -> bool {
        matches!(self.kind, Kind::Call | Kind::Function) && !self.closes
    }

    pub(super) fn ends_call(&self) -> bool {
        self.kind == Kind::End || (self.closes && matches!(self.kind, Kind::Call | Kind::Function))
    }
}

fn kind(word: &str, is_special: bool) -> Option<Kind> {
    let stem = |affixes: &[&str]| {
        affixes.iter().find_map(|affix| word.strip_prefix(affix).or(word.strip_suffix(affix)))
    };
    let (opened, ended) = (stem(&["begin", "start"]), stem(&["end"]));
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
            if is_special && opened.is_none() =>
        {
            Kind::End
        }
        _ => return None,
    };
    Some(if ended.is_some() && kind == Kind::Call { Kind::End } else { kind })
}

impl<'a> Cursor<'a> {
    /// Moves past the tag that stands here, if one does.
    pub(super) fn tag(&mut self) -> Option<Tag<'a>> {
        let text = self.rest();
        let brackets = [('<', '>'), ('[', ']'), ('◁', '▷')];
        let (open, close) = brackets.into_iter().find(|(open, _)| text.starts_with(*open))?;
        let body = &text[open.len_utf8()..text.floor_char_boundary(MAX_BYTES)];
        let end = body.find([open, close, '\n']).filter(|end| body[*end..].starts_with(close))?;
        let inner = &body[..end];
        if open == '[' && !inner.chars().all(|c| c.is_ascii_uppercase() || matches!(c, '_' | '/')) {
            return None;
        }

        let bars = ['|', '｜'];
        let is_special = inner.starts_with(bars) || inner.ends_with(bars);
        let slashed = inner.trim_start_matches(bars).starts_with('/');
        let bare = inner.trim_matches(['|', '｜', '/']);
        let (head, detail) = bare.split_at(bare.find([' ', '=']).unwrap_or(bare.len()));
        let unprefixed = head.rsplit(['|', '｜', ':']).next()?.chars();
        let word = unprefixed.filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase());
        let word: String = word.collect();
        let kind = kind(&word, is_special)?;
        let closes = slashed
            || (inner.ends_with(bars) && !inner.starts_with(bars))
            || (kind == Kind::Think && (word.starts_with("end") || word.ends_with("end")));
        self.take(open.len_utf8() + end + close.len_utf8());
        Some(Tag { kind, closes, is_special, is_empty: inner.ends_with('/'), detail })
    }

    /// Moves past any space and the tag after it, if `wanted` accepts that tag.
    pub(super) fn tag_if(&mut self, wanted: impl Fn(&Tag<'a>) -> bool) -> Option<Tag<'a>> {
        let mut after = *self;
        after.skip_space();
        after.tag().filter(wanted).inspect(|_| *self = after)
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

    /// Moves past a marker that ends a call or a message, if one stands here.
    pub(in crate::reading) fn end_marker(&mut self) -> bool {
        self.tag_if(Tag::ends_call).is_some()
    }
}
