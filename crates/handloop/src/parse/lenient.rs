//! Reads JSON as models write it: with the quotes, keys, literals and commas of Python and
//! JavaScript. It never completes what is cut off, and never picks one of two readings.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use crate::{json::MAX_DEPTH, wording::excerpt};

pub(crate) type Fields = BTreeMap<String, Node>;

/// A JSON value whose scalars keep their spelling, since `2.10` may be meant as a string.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    Null,
    Bool(&'static str),
    Number(String),
    String(String),
    Array(Vec<Node>),
    Object(Fields),
}

impl From<Node> for Value {
    fn from(node: Node) -> Self {
        match node {
            Node::Null => Self::Null,
            Node::Bool(word) => word.eq_ignore_ascii_case("true").into(),
            Node::Number(digits) => digits.parse().map_or(Self::String(digits), Self::Number),
            Node::String(text) => text.into(),
            Node::Array(items) => items.into_iter().map(Self::from).collect(),
            Node::Object(fields) => fields.into_iter().collect(),
        }
    }
}

/// Why text has no single reading. It displays as the end of a sentence for the model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    CutOff,
    /// With the text from where it goes wrong.
    Malformed(String),
    /// With the string that has both valid escapes and stray backslashes.
    Backslashes(String),
    RepeatedKey(String),
    SeveralValues,
    TooDeep,
    /// It is a call, but in no form that may be run.
    Misshapen,
    /// It stands in prose, and may or may not be meant to run.
    Narrated,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff => write!(f, "it was cut off before its end"),
            Self::Malformed(rest) => {
                write!(
                    f,
                    "it is not valid JSON from `{rest}` on (inside a string, write a quote as \\\")"
                )
            }
            Self::Backslashes(text) => {
                write!(
                    f,
                    "the backslashes in `{text}` can be read in two ways (write each as \\\\)"
                )
            }
            Self::RepeatedKey(key) => write!(f, "`{key}` is given twice, with different values"),
            Self::SeveralValues => {
                write!(f, "it has several sets of arguments (make a call for each)")
            }
            Self::TooDeep => write!(f, "it is nested more than {MAX_DEPTH} levels deep"),
            Self::Misshapen => write!(f, "it is not written as a call"),
            Self::Narrated => {
                write!(f, "it is only described (any result that you gave for it is made up)")
            }
        }
    }
}

/// Reads text that should be one value, and forgives what adds nothing to it: a code fence, the
/// same value again, an empty object, a spare closing brace or a model's end marker.
pub(crate) fn document(text: &str) -> Result<Node, Fault> {
    let mut cursor = Cursor::new(text.trim_start_matches('\u{feff}'));
    cursor.open_fence();
    let mut node = cursor.value()?;
    loop {
        cursor.skip_space();
        if cursor.rest().is_empty() {
            return Ok(node);
        }
        let is_object = matches!(node, Node::Object(_));
        if cursor.eat("```") || (is_object && cursor.eat("}")) || cursor.end_marker() {
            continue;
        }
        if !(is_object && cursor.rest().starts_with('{')) {
            return Err(cursor.fault());
        }
        let (next, empty) = (cursor.value()?, Node::Object(Fields::new()));
        if node == empty {
            node = next;
        } else if next != node && next != empty {
            return Err(Fault::SeveralValues);
        }
    }
}

/// A place in a text. It only moves forward, or by a bounded look back.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a str,
    /// Inside a Python call, all strings have Python's escapes.
    is_python: bool,
}

/// How strings open and close, longest first, and whether a backslash escapes in them.
const QUOTES: [(&str, &str, bool); 9] = [
    ("<|\"|>", "<|\"|>", false),
    ("<escape>", "<escape>", false),
    ("\"\"\"", "\"\"\"", true),
    ("'''", "'''", true),
    ("r\"", "\"", false),
    ("r'", "'", false),
    ("\"", "\"", true),
    ("'", "'", true),
    ("“", "”", true),
];

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, is_python: false }
    }

    pub(super) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(super) fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    pub(super) fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len()))
    }

    /// Takes the text before `end`, and moves past `end`.
    fn take_until(&mut self, end: &str) -> Result<&'a str, Fault> {
        let taken = self.take(self.rest.find(end).unwrap_or(self.rest.len()));
        if self.eat(end) { Ok(taken) } else { Err(Fault::CutOff) }
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
    }

    /// Moves past the opening of a code fence, and gives its language.
    pub(super) fn open_fence(&mut self) -> Option<&'a str> {
        self.skip_space();
        self.eat("```").then(|| self.take_while(|c| c.is_ascii_alphanumeric() || c == '_'))
    }

    /// The fault of finding something unexpected here.
    pub(super) fn fault(&self) -> Fault {
        if self.rest.is_empty() { Fault::CutOff } else { Fault::Malformed(excerpt(self.rest)) }
    }

    pub(super) fn value(&mut self) -> Result<Node, Fault> {
        self.nested(0)
    }

    /// Reads Python's keyword arguments, after the opening parenthesis.
    pub(super) fn keywords(&mut self) -> Result<Node, Fault> {
        self.is_python = true;
        let arguments = self.fields("=", ")", 0);
        self.is_python = false;
        arguments
    }

    fn nested(&mut self, depth: usize) -> Result<Node, Fault> {
        self.skip_comments();
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        if self.eat("{") {
            return self.fields(":", "}", depth);
        }
        if self.eat("[") {
            let mut items = Vec::new();
            self.sequence("]", |cursor| cursor.nested(depth + 1).map(|item| items.push(item)))?;
            return Ok(Node::Array(items));
        }
        if let Some(text) = self.string()? {
            return Ok(Node::String(text));
        }
        let start = *self;
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.'));
        let boolean = ["true", "false", "True", "False"].into_iter().find(|it| *it == word);
        match word {
            _ if depth > 0 && self.rest.is_empty() => Err(Fault::CutOff),
            "null" | "None" => Ok(Node::Null),
            _ if is_number(word) => Ok(Node::Number(word.into())),
            _ => boolean.map(Node::Bool).ok_or_else(|| start.fault()),
        }
    }

    fn skip_comments(&mut self) {
        self.skip_space();
        while let Some((_, end)) = [("//", "\n"), ("/*", "*/")].iter().find(|it| self.eat(it.0)) {
            // An unended comment leaves nothing, which the caller reports as cut off.
            let _ = self.take_until(end);
            self.skip_space();
        }
    }

    /// Reads items with commas between them, and perhaps one after, up to `close`.
    pub(super) fn sequence(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        loop {
            self.skip_comments();
            if self.eat(close) {
                return Ok(());
            }
            item(self)?;
            self.skip_comments();
            if !self.eat(",") && !self.rest.starts_with(close) {
                return Err(self.fault());
            }
        }
    }

    fn fields(&mut self, assign: &str, close: &str, depth: usize) -> Result<Node, Fault> {
        let mut fields = Fields::new();
        self.sequence(close, |cursor| {
            let bare = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '$');
            let key = match cursor.string()? {
                Some(key) => key,
                None if cursor.rest.starts_with(bare) => cursor.take_while(bare).into(),
                None => return Err(cursor.fault()),
            };
            cursor.skip_space();
            if !cursor.eat(assign) {
                return Err(cursor.fault());
            }
            insert(&mut fields, key, cursor.nested(depth + 1)?)
        })?;
        Ok(Node::Object(fields))
    }

    fn string(&mut self) -> Result<Option<String>, Fault> {
        let Some((open, close, escapes)) = QUOTES.into_iter().find(|it| self.eat(it.0)) else {
            return Ok(None);
        };
        if !escapes {
            return Ok(Some(self.take_until(close)?.into()));
        }
        let (bytes, mut end) = (self.rest.as_bytes(), 0);
        while end < bytes.len() && !bytes[end..].starts_with(close.as_bytes()) {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        let raw = self.take(end.min(bytes.len()));
        if !self.eat(close) {
            return Err(Fault::CutOff);
        }
        unescape(raw, self.is_python || open.starts_with('\'')).map(Some)
    }
}

/// Adds a field. The same value twice is harmless; two values are two readings.
pub(super) fn insert(fields: &mut Fields, key: String, node: Node) -> Result<(), Fault> {
    if fields.get(&key).is_some_and(|earlier| *earlier != node) {
        return Err(Fault::RepeatedKey(excerpt(&key)));
    }
    fields.insert(key, node);
    Ok(())
}

pub(super) fn is_number(word: &str) -> bool {
    word.parse::<serde_json::Number>().is_ok()
}

/// A string with only stray backslashes, such as a regex, keeps them. With valid escapes as well,
/// nobody can tell whether `\n` is a newline or the start of a folder's name.
fn unescape(raw: &str, python: bool) -> Result<String, Fault> {
    let (mut text, mut rest) = (String::with_capacity(raw.len()), raw);
    let (mut valid, mut stray) = (false, false);
    while let Some((before, after)) = rest.split_once('\\') {
        let decoded = escape(after, python);
        (valid, stray) = (valid || decoded.is_some(), stray || decoded.is_none());
        let (character, length) = decoded.unwrap_or(('\\', 0));
        text.push_str(before);
        text.push(character);
        rest = &after[length..];
    }
    if valid && stray { Err(Fault::Backslashes(excerpt(raw))) } else { Ok(text + rest) }
}

/// The character that follows a backslash, and the bytes that spell it.
fn escape(text: &str, python: bool) -> Option<(char, usize)> {
    let hex = |from: usize, digits: usize| {
        let digits = text.get(from..from + digits)?;
        u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    };
    let simple = match text.chars().next()? {
        'u' => {
            let unit = hex(1, 4)?;
            if let Some(character) = char::from_u32(unit) {
                return Some((character, 5));
            }
            let low = hex(7, 4).filter(|_| text[5..].starts_with("\\u"))?;
            return Some((char::decode_utf16([unit as u16, low as u16]).next()?.ok()?, 11));
        }
        'x' if python => return Some((char::from_u32(hex(1, 2)?)?, 3)),
        '\'' if python => '\'',
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'b' => '\u{8}',
        'f' => '\u{c}',
        same @ ('"' | '\\' | '/') => same,
        _ => return None,
    };
    Some((simple, 1))
}
