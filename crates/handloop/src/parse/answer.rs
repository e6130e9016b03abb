//! Typed answers. The type is offered as a tool, which every provider supports beside other tools,
//! and the same JSON is accepted as text, so the tool choice never has to be forced.

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{coerce::coerce, lenient, node::Node};
use crate::{
    tool::{AnyTool, Effect, ToolError, ToolOutput, schema, tool_fn},
    wording::{self, ANSWER_TOOL},
};

const VALUE: &str = "value";

// A tool's arguments must be an object, so any other type travels in this one.
#[derive(JsonSchema, Deserialize)]
struct Wrapped<T> {
    #[expect(dead_code, reason = "it is only checked, never used")]
    value: T,
}

#[derive(Clone, Debug)]
pub(crate) struct AnswerType {
    pub(crate) tool: AnyTool,
    /// The schema of the answer itself, as text.
    pub(crate) schema: String,
    shape: Shape,
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    is_wrapped: bool,
    deserialize: fn(&Value) -> serde_json::Result<()>,
}

impl Shape {
    /// The answer's JSON, from arguments that passed the schema. The type can still object.
    fn answer(self, arguments: &Value) -> Result<String, Vec<String>> {
        (self.deserialize)(arguments).map_err(|error| vec![error.to_string()])?;
        let answer = if self.is_wrapped { &arguments[VALUE] } else { arguments };
        Ok(answer.to_string())
    }
}

/// The arguments in which an answer travels that is no object itself.
pub(crate) fn wrapped(json: &str) -> String {
    format!("{{\"{VALUE}\":{json}}}")
}

fn deserializes<T: DeserializeOwned>(value: &Value) -> serde_json::Result<()> {
    T::deserialize(value).map(drop)
}

impl AnswerType {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let own = schema::derive::<T>();
        let text = schema::to_text(&own);
        if own["type"] == "object" && own.get("properties").is_some() {
            let shape = Shape { is_wrapped: false, deserialize: deserializes::<T> };
            return Self::new(text, own, shape);
        }
        let shape = Shape { is_wrapped: true, deserialize: deserializes::<Wrapped<T>> };
        Self::new(text, schema::derive::<Wrapped<T>>(), shape)
    }

    /// The type as it was stored, where only its schemas can object to an answer.
    pub(crate) fn stored(schema: &str, wrapper: Option<&str>) -> Option<Self> {
        let arguments = serde_json::from_str(wrapper.unwrap_or(schema)).ok()?;
        let shape = Shape { is_wrapped: wrapper.is_some(), deserialize: |_| Ok(()) };
        Some(Self::new(schema.into(), arguments, shape))
    }

    /// The schema of the object in which the answer travels, if it is none itself.
    pub(crate) fn wrapper(&self) -> Option<&str> {
        self.shape.is_wrapped.then(|| self.tool.definition().schema_text())
    }

    /// The answer in a call's arguments, which need not be whole.
    pub(crate) fn unwrapped(&self, mut arguments: Value) -> Option<Value> {
        if !self.shape.is_wrapped {
            return Some(arguments);
        }
        Some(arguments.get_mut(VALUE)?.take())
    }

    fn new(schema: String, arguments: Value, shape: Shape) -> Self {
        let accept = move |arguments: Value| async move {
            match shape.answer(&arguments) {
                Ok(answer) => Ok(ToolOutput::text(answer).ending_run()),
                Err(problems) => Err(ToolError::new(wording::misfit(ANSWER_TOOL, &problems))),
            }
        };
        let tool = tool_fn(ANSWER_TOOL, wording::ANSWER_DESCRIPTION, accept);
        let tool = tool.with_schema(arguments).with_effect(Effect::Read);
        Self { tool, schema, shape }
    }

    /// Like [`read`](Self::read), but only if the text is JSON.
    pub(crate) fn read_json(&self, text: &str) -> Option<String> {
        lenient::document(text).ok()?;
        self.read(text).ok()
    }

    /// The answer's JSON from a reply's text, or what is wrong with it.
    pub(crate) fn read(&self, text: &str) -> Result<String, Vec<String>> {
        let wrap = |node| Node::Object([(VALUE.into(), node)].into());
        let Ok(node) = lenient::document(text) else {
            // Bare text can be a string or an enum's value, but never a list of one.
            if self.shape.is_wrapped && self.tool.accepts(&json!({ VALUE: text.trim() })) {
                return self.read_node(wrap(Node::String(text.trim().into())));
            }
            return Err(vec!["the reply is not one whole JSON value".into()]);
        };
        if !self.shape.is_wrapped {
            return self.read_node(node);
        }
        match self.read_node(wrap(node.clone())) {
            Ok(answer) => Ok(answer),
            // The model may have written the wrapping too.
            Err(problems) => self.read_node(node).map_err(|_| problems),
        }
    }

    fn read_node(&self, node: Node) -> Result<String, Vec<String>> {
        let arguments = coerce(node, self.tool.definition());
        self.tool.check(&arguments)?;
        self.shape.answer(&arguments)
    }
}
