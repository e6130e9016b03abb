//! A place in a text. The readers of values, strings and tags each add their own methods to it.

use super::node::Fault;
use crate::wording::excerpt;

/// It only moves forward. To look ahead, move a copy.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a str,
    /// Inside a Python call, all strings have Python's escapes.
    pub(super) is_in_python: bool,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, is_in_python: false }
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
    pub(super) fn take_until(&mut self, end: &str) -> Result<&'a str, Fault> {
        let taken = self.take(self.rest.find(end).unwrap_or(self.rest.len()));
        if self.eat(end) { Ok(taken) } else { Err(Fault::CutOff) }
    }

    /// Moves past `token` if it stands here, and says whether it did.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    pub(super) fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
    }

    /// Moves past the opening of a code fence, and gives its language.
    pub(super) fn open_fence(&mut self) -> Option<&'a str> {
        self.skip_space();
        if !self.eat("```") {
            return None;
        }
        Some(self.take_while(|c| c.is_ascii_alphanumeric() || c == '_'))
    }

    pub(super) fn close_fence(&mut self) {
        self.skip_space();
        self.eat("```");
    }

    /// The fault of finding something unexpected here.
    pub(super) fn fault(&self) -> Fault {
        if self.rest.is_empty() { Fault::CutOff } else { Fault::Malformed(excerpt(self.rest)) }
    }
}
