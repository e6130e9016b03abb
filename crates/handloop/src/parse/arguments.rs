//! From the text that a model wrote to arguments that pass the tool's schema.

use super::{
    coerce,
    lenient::{self, Fault, Node},
};
use crate::{AnyTool, json, wording};

/// Gives `None` if the text can be used as it is, its repair if it has exactly one reading, and
/// otherwise what to tell the model.
pub(super) fn read(tool: &AnyTool, text: &str, repair: bool) -> Result<Option<String>, String> {
    let name = tool.name();
    let strict = json::object(text);
    if let Some(value) = &strict {
        if !repair {
            return tool.check(value).map(|()| None).map_err(|why| wording::misfit(name, &why));
        }
        if tool.accepts(value) && !json::has_whole_float(value) {
            return Ok(None);
        }
    }
    // Providers send nothing, or null, for a call without arguments.
    let absent = matches!(text.trim(), "" | "null");
    let node = match if absent { Ok(Node::Object([].into())) } else { lenient::document(text) } {
        Ok(node) if repair || absent => node,
        Ok(_) => {
            return Err(wording::unreadable(name, "its arguments are not a plain JSON object"));
        }
        Err(Fault::CutOff) => return Err(wording::cut_off(name)),
        Err(fault) => return Err(wording::unreadable(name, fault)),
    };
    let value = coerce(node, tool.definition());
    tool.check(&value).map_err(|why| wording::misfit(name, &why))?;
    if json::depth(&value) > json::MAX_DEPTH {
        return Err(wording::unreadable(name, Fault::TooDeep));
    }
    Ok((strict.as_ref() != Some(&value)).then(|| value.to_string()))
}
