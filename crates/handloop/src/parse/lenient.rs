//! Reads JSON as models write it: with the quotes, keys, literals and commas of Python and
//! JavaScript. It never completes what is cut off, and never picks one of two readings.

use super::{
    cursor::Cursor,
    node::{Fault, Fields, Node, insert_field, is_number},
};
use crate::support::json::MAX_DEPTH;

/// Reads text that should be one value, and forgives what adds nothing to it: a code fence, the
/// same value again, an empty object, a spare closing brace or a model's end marker.
pub(super) fn document(text: &str) -> Result<Node, Fault> {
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
        let next = cursor.value()?;
        if node == Node::empty_object() {
            node = next;
        } else if next != node && next != Node::empty_object() {
            return Err(Fault::SeveralValues);
        }
    }
}

impl Cursor<'_> {
    pub(super) fn value(&mut self) -> Result<Node, Fault> {
        self.nested(0)
    }

    /// Reads Python's keyword arguments, after the opening parenthesis.
    pub(super) fn keywords(&mut self) -> Result<Node, Fault> {
        self.is_in_python = true;
        let arguments = self.fields("=", ")", 0);
        self.is_in_python = false;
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
            self.sequence("]", |cursor| {
                items.push(cursor.nested(depth + 1)?);
                Ok(())
            })?;
            return Ok(Node::Array(items));
        }
        if let Some(text) = self.string()? {
            return Ok(Node::String(text));
        }
        let start = *self;
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.'));
        if depth > 0 && self.rest().is_empty() {
            return Err(Fault::CutOff);
        }
        match word {
            "null" | "None" => Ok(Node::Null),
            "true" => Ok(Node::Bool("true")),
            "True" => Ok(Node::Bool("True")),
            "false" => Ok(Node::Bool("false")),
            "False" => Ok(Node::Bool("False")),
            _ if is_number(word) => Ok(Node::Number(word.into())),
            _ => Err(start.fault()),
        }
    }

    fn skip_comments(&mut self) {
        loop {
            self.skip_space();
            let end = if self.eat("//") {
                "\n"
            } else if self.eat("/*") {
                "*/"
            } else {
                return;
            };
            // An unended comment leaves nothing, which the caller reports as cut off.
            let _ = self.take_until(end);
        }
    }

    /// Reads items with commas between them, and perhaps one after, up to `close`.
    pub(super) fn sequence(
        &mut self,
        close: &str,
        mut read_item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        loop {
            self.skip_comments();
            if self.eat(close) {
                return Ok(());
            }
            read_item(self)?;
            self.skip_comments();
            if !self.eat(",") && !self.rest().starts_with(close) {
                return Err(self.fault());
            }
        }
    }

    fn fields(&mut self, assign: &str, close: &str, depth: usize) -> Result<Node, Fault> {
        let mut fields = Fields::new();
        self.sequence(close, |cursor| {
            let key = cursor.key()?;
            cursor.skip_space();
            if !cursor.eat(assign) {
                return Err(cursor.fault());
            }
            insert_field(&mut fields, key, cursor.nested(depth + 1)?)
        })?;
        Ok(Node::Object(fields))
    }

    fn key(&mut self) -> Result<String, Fault> {
        if let Some(quoted) = self.string()? {
            return Ok(quoted);
        }
        let bare = self.take_while(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '$'));
        if bare.is_empty() {
            return Err(self.fault());
        }
        Ok(bare.into())
    }
}
