//! A value as a model wrote it, and the reasons why a text may give none.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use crate::{support::json::MAX_DEPTH, wording::excerpt};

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

impl Node {
    pub(super) fn empty_object() -> Self {
        Self::Object(Fields::new())
    }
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

/// Adds a field. The same value twice is harmless; two values are two readings.
pub(super) fn insert_field(fields: &mut Fields, key: String, node: Node) -> Result<(), Fault> {
    if fields.get(&key).is_some_and(|earlier| *earlier != node) {
        return Err(Fault::RepeatedKey(excerpt(&key)));
    }
    fields.insert(key, node);
    Ok(())
}

pub(super) fn is_number(word: &str) -> bool {
    word.parse::<serde_json::Number>().is_ok()
}
