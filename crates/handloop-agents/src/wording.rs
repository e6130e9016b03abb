//! What the checks say to a model. Each text names what happened and what to do next.

use std::fmt::Display;

use handloop::{ToolCall, ToolResult};

/// The mark of an answer which says that the information was not found.
pub(crate) const NOT_FOUND: &str = "[not found]";
pub(crate) const NOTHING_LOOKED_UP: &str = "It rests on no tool's result. If no tool is made for \
    this request, call none: begin your answer with [not found], and say that you could not look it up.";
const OR_ADMIT: &str = "If the results do not have the answer, begin with [not found], and say that you could not find it.";

pub(crate) fn still_fails(call: &ToolCall, result: &ToolResult) -> String {
    let (tool, arguments, output) = (call.name(), call.arguments(), result.text());
    format!(
        "After your change, `{tool}` with {arguments} still fails:\n{output}\nFind the cause, and correct it."
    )
}

pub(crate) fn nothing_changed(call: &ToolCall) -> String {
    let (tool, arguments) = (call.name(), call.arguments());
    format!(
        "Nothing has been changed, so `{tool}` with {arguments} still fails. Find the cause, and correct it."
    )
}

pub(crate) fn unfounded(terms: &[&str]) -> String {
    let quoted = |term: &&str| format!("`{}`", &term[..term.floor_char_boundary(60)]);
    let terms = Vec::from_iter(terms.iter().map(quoted)).join(", ");
    format!(
        "No tool's result has {terms}. State only what the results show, or look it up. {OR_ADMIT}"
    )
}

pub(crate) fn unseen_citation(cited: impl Display, places: &[String]) -> String {
    format!(
        "No tool has shown you {cited}.{} Answer again, and cite a line that was shown. {OR_ADMIT}",
        sentence(places)
    )
}

pub(crate) fn wrong_citation(cited: impl Display, places: &[String]) -> String {
    format!(
        "The text at {cited} does not say that.{} Answer again, and cite the line that does. {OR_ADMIT}",
        sentence(places)
    )
}

/// Some clauses as a sentence after a space, or nothing if there are none.
fn sentence(clauses: &[String]) -> String {
    let clauses = clauses.join(", ");
    if clauses.is_empty() { clauses } else { format!(" {clauses}.") }
}
