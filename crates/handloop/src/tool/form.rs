//! A question that a running call puts to a person.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{inspector::Inspector, problems};
use crate::support::json;

/// What a tool must know from a person before it can go on. The run pauses until the host has
/// [filled](crate::Run::fill) it, in this process or another. The model sees none of it.
///
/// ```
/// use handloop::{Form, Loop, WithContext, json, testing::ScriptedModel, tool_fn};
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::Error> {
/// let book = tool_fn("book", "Books a table.", async |WithContext((), context)| {
///     let Some((_, answers)) = context.filled_form() else {
///         let schema = json!({"properties": {"guests": {"type": "integer"}}, "required": ["guests"]});
///         return Err(context.ask(Form::new("For how many?", schema)));
///     };
///     Ok(format!("Booked for {}.", answers["guests"]).into())
/// });
/// let agent = Loop::builder(ScriptedModel::new().call("book", "{}").text("Done.")).tool(book).build()?;
///
/// let mut run = agent.prompt("Book a table.").await?;
/// let held = run.held().next().unwrap();
/// assert_eq!(held.form().unwrap().question(), "For how many?");
/// run.fill(held.id(), json!({"guests": 4}))?;
/// agent.run(&mut run).await?;
/// assert_eq!(run.turn_calls().next().unwrap().1.text(), "Booked for 4.");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Form {
    question: String,
    schema: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    state: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct FilledForm {
    pub(crate) form: Form,
    pub(crate) answers: Value,
}

impl Form {
    /// A question, and the JSON Schema of the object that answers it.
    pub fn new(question: impl Into<String>, schema: Value) -> Self {
        Self { question: question.into(), schema: json::storable(schema), state: Value::Null }
    }

    /// Adds what the tool needs to go on from where it was. It is stored with the run.
    #[must_use]
    pub fn with_state(mut self, state: Value) -> Self {
        self.state = json::storable(state);
        self
    }

    /// What to ask the person.
    pub fn question(&self) -> &str {
        &self.question
    }

    /// The JSON Schema that the answers must pass.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// The tool's own [state](Self::with_state), or `null`.
    pub fn state(&self) -> &Value {
        &self.state
    }

    /// Says what is wrong with the answers. A schema that is unusable leaves that to the tool.
    pub(crate) fn check(&self, answers: &Value) -> Result<(), String> {
        if answers.is_null() {
            return Ok(());
        }
        if !answers.is_object() || json::depth(answers) > json::MAX_DEPTH {
            return Err(format!("they must be an object of at most {} levels", json::MAX_DEPTH));
        }
        if jsonschema::Validator::new(&self.schema).is_ok_and(|schema| !schema.is_valid(answers)) {
            return Err(problems::describe(&Inspector::new(&self.schema), answers).join("; "));
        }
        Ok(())
    }
}
