//! From the text that a model wrote to arguments that pass the tool's schema.
//!
//! Both readers give `None` if the text can be used as it is, and otherwise the text to use. An
//! error is what to tell the model.

use serde_json::Value;

use super::{
    coerce::coerce,
    lenient,
    node::{Fault, Node},
};
use crate::{
    support::json::{self, MAX_DEPTH},
    tool::AnyTool,
    wording,
};

/// Mends the text where it has exactly one reading.
pub(crate) fn read_leniently(tool: &AnyTool, text: &str) -> Result<Option<String>, String> {
    let strict = json::object(text);
    if let Some(value) = &strict
        && tool.accepts(value)
        && !json::has_whole_float(value)
    {
        return Ok(None);
    }
    let value = fit(tool, parse(tool, text)?)?;
    if strict.as_ref() == Some(&value) {
        return Ok(None);
    }
    Ok(Some(value.to_string()))
}

/// Takes only a plain JSON object, or no arguments at all.
pub(crate) fn read_strictly(tool: &AnyTool, text: &str) -> Result<Option<String>, String> {
    if let Some(value) = json::object(text) {
        tool.check(&value).map_err(|problems| wording::misfit(tool.name(), &problems))?;
        return Ok(None);
    }
    let node = parse(tool, text)?;
    if !is_absent(text) {
        return Err(wording::unreadable(tool.name(), "its arguments are not a plain JSON object"));
    }
    Ok(Some(fit(tool, node)?.to_string()))
}

/// Providers send nothing, or null, for a call without arguments.
fn is_absent(text: &str) -> bool {
    matches!(text.trim(), "" | "null")
}

fn parse(tool: &AnyTool, text: &str) -> Result<Node, String> {
    if is_absent(text) {
        return Ok(Node::empty_object());
    }
    match lenient::document(text) {
        Ok(node) => Ok(node),
        Err(Fault::CutOff) => Err(wording::cut_off(tool.name())),
        Err(fault) => Err(wording::unreadable(tool.name(), fault)),
    }
}

fn fit(tool: &AnyTool, node: Node) -> Result<Value, String> {
    let value = coerce(node, tool.definition());
    tool.check(&value).map_err(|problems| wording::misfit(tool.name(), &problems))?;
    if json::depth(&value) > MAX_DEPTH {
        return Err(wording::unreadable(tool.name(), Fault::TooDeep));
    }
    Ok(value)
}
