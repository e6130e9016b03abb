//! Makes a server's tools fit to stand together in a loop. One bad tool costs only itself.

use std::collections::BTreeSet;

use handloop::{AnyTool, Loop};

use crate::{no_model::NoModel, schema};

const MAX_NAME_BYTES: usize = 64;

/// The tool with a schema that a loop accepts, or why it has none.
pub(crate) fn usable(tool: AnyTool) -> Result<AnyTool, String> {
    let check = |tool: &AnyTool| Loop::builder(NoModel).tool(tool.clone()).build();
    if check(&tool).is_ok() {
        return Ok(tool);
    }
    let modern = schema::modernised(tool.definition().schema());
    let tool = tool.with_schema(modern);
    check(&tool).map_err(|why| why.to_string())?;
    Ok(tool)
}

/// A legal name of its own for each. A name that is legal as it stands never gives way.
pub(crate) fn distinct_names(wanted: &[String]) -> Vec<String> {
    let kept: BTreeSet<_> = wanted.iter().filter(|name| legal(name) == **name).collect();
    let (mut names, mut taken) = (Vec::new(), BTreeSet::new());
    for original in wanted {
        let plain = legal(original);
        let (mut name, mut number) = (plain.clone(), 1);
        while taken.contains(&name) || (name != *original && kept.contains(&name)) {
            number += 1;
            let suffix = format!("_{number}");
            name = format!("{}{suffix}", &plain[..plain.len().min(MAX_NAME_BYTES - suffix.len())]);
        }
        taken.insert(name.clone());
        names.push(name);
    }
    names
}

/// MCP allows dots, a leading digit and 128 characters, and providers do not.
fn legal(name: &str) -> String {
    let lead = (!name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')).then_some('_');
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    lead.into_iter().chain(rest).take(MAX_NAME_BYTES).collect()
}
