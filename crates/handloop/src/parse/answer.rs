//! Typed answers. The type is offered as a tool, which every provider supports beside other tools,
//! and the same JSON is accepted as text, so the tool choice never has to be forced.

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    AnyTool, Effect, ToolError, ToolOutput,
    reading::{self, Node},
    tool::schema,
    tool_fn, wording,
};

pub(crate) const ANSWER_TOOL: &str = "final_answer";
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
    wrapped: bool,
    deserialize: fn(&Value) -> serde_json::Result<()>,
}

impl Shape {
    /// The answer's JSON, from arguments that passed the schema. The type can still object.
    fn answer(self, arguments: &Value) -> Result<String, Vec<String>> {
        (self.deserialize)(arguments).map_err(|error| vec![error.to_string()])?;
        Ok(if self.wrapped { &arguments[VALUE] } else { arguments }.to_string())
    }
}

impl AnswerType {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema>() -> Self {
        let own = schema::derive::<T>();
        let wrapped = own["type"] != "object" || own.get("properties").is_none();
        let (arguments, deserialize): (_, fn(&Value) -> _) = match wrapped {
            true => (schema::derive::<Wrapped<T>>(), |it| Wrapped::<T>::deserialize(it).map(drop)),
            false => (own.clone(), |it| T::deserialize(it).map(drop)),
        };
        let shape = Shape { wrapped, deserialize };
        let accept = move |arguments: Value| async move {
            match shape.answer(&arguments) {
                Ok(answer) => Ok(ToolOutput::text(answer).ending_run()),
                Err(problems) => Err(ToolError::new(wording::misfit(ANSWER_TOOL, &problems))),
            }
        };
        let tool = tool_fn(ANSWER_TOOL, wording::ANSWER_DESCRIPTION, accept);
        let tool = tool.with_schema(arguments).with_effect(Effect::Read);
        Self { tool, schema: schema::to_text(&own), shape }
    }

    /// Like [`read`](Self::read), but only if the text is JSON.
    pub(crate) fn read_json(&self, text: &str) -> Option<String> {
        reading::document(text).ok().and_then(|_| self.read(text).ok())
    }

    /// The answer's JSON from a reply's text, or what is wrong with it.
    pub(crate) fn read(&self, text: &str) -> Result<String, Vec<String>> {
        let wrap = |node| Node::Object([(VALUE.into(), node)].into());
        let readings = match (reading::document(text), self.shape.wrapped) {
            (Ok(node), false) => vec![node],
            (Ok(node), true) => vec![wrap(node.clone()), node],
            // Bare text can be a string or an enum's value, but never a list of one.
            (Err(_), true) if self.tool.accepts(&json!({ VALUE: text.trim() })) => {
                vec![wrap(Node::String(text.trim().into()))]
            }
            (Err(_), _) => Vec::new(),
        };
        let checked = readings.into_iter().map(|node| {
            let arguments = reading::coerce(node, self.tool.definition());
            self.tool.check(&arguments).and_then(|()| self.shape.answer(&arguments))
        });
        let best =
            checked.reduce(|first, second| first.or_else(|problems| second.or(Err(problems))));
        best.unwrap_or_else(|| Err(vec!["the reply is not one whole JSON value".into()]))
    }
}
