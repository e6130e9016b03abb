//! How each family writes calls: JSON objects between tags.

use handloop::ToolCall;
use serde_json::value::RawValue;

use crate::family::Family;

pub(crate) const BEFORE_NAME: &str = "{\"name\": \"";
pub(crate) const BEFORE_ARGUMENTS: &str = "\", \"arguments\": ";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Syntax {
    /// Once the model has written this, it is making a call.
    pub(crate) trigger: &'static str,
    /// What stands before and after all the calls of a reply.
    pub(crate) around_all: [&'static str; 2],
    /// What stands before and after each of them.
    pub(crate) around_each: [&'static str; 2],
    pub(crate) separator: &'static str,
    pub(crate) most_calls: usize,
}

impl Syntax {
    pub(crate) fn of(family: Family) -> Self {
        match family {
            Family::SmolLm2 => Self {
                trigger: "<tool_call",
                around_all: ["<tool_call>[", "]</tool_call>"],
                around_each: ["", ""],
                separator: ", ",
                // Allowed more, it guesses the arguments that the first result would have given it.
                most_calls: 1,
            },
            Family::SmolLm3 => Self {
                trigger: "<tool_call",
                around_all: ["", ""],
                around_each: ["<tool_call>\n", "\n</tool_call>"],
                separator: "\n",
                most_calls: 8,
            },
            Family::Granite => Self {
                trigger: "<|tool_call",
                around_all: ["<|tool_call|>[", "]"],
                around_each: ["", ""],
                separator: ", ",
                most_calls: 8,
            },
        }
    }

    /// The markup for some calls. It is empty if there are none.
    pub(crate) fn write<'a>(&self, calls: impl Iterator<Item = &'a ToolCall>) -> String {
        let [before, after] = self.around_each;
        let mut written = Vec::new();
        for call in calls {
            let (name, arguments) = (call.name(), call.arguments());
            written
                .push(format!("{before}{BEFORE_NAME}{name}{BEFORE_ARGUMENTS}{arguments}}}{after}"));
        }
        if written.is_empty() {
            return String::new();
        }
        let [open, close] = self.around_all;
        format!("{open}{}{close}", written.join(self.separator))
    }
}

/// The calls in markup that the grammar allowed. If that was cut off, so are the last arguments.
pub(crate) fn read(mut markup: &str) -> Vec<ToolCall> {
    let mut calls = Vec::new();
    while let Some((_, named)) = markup.split_once(BEFORE_NAME)
        && let Some((name, rest)) = named.split_once(BEFORE_ARGUMENTS)
    {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let Some(Ok(arguments)) = values.next() else {
            calls.push(ToolCall::new(name, rest));
            break;
        };
        calls.push(ToolCall::new(name, arguments.get()));
        markup = &rest[values.byte_offset()..];
    }
    calls
}
