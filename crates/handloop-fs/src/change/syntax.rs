//! Finds where a file stops parsing.

use std::path::Path;

use handloop::serde_json;

/// Parsing a larger file would be felt.
const MAX_BYTES: usize = 1 << 20;

/// The line of the first syntax error. `None` if there is none, or no parser for the file.
pub(super) fn first_error(place: &Path, text: &str) -> Option<usize> {
    if text.len() > MAX_BYTES {
        return None;
    }
    match place.extension()?.to_str()?.to_lowercase().as_str() {
        "json" => Some(serde_json::from_str::<serde::de::IgnoredAny>(text).err()?.line()),
        #[cfg(feature = "syntax")]
        extension => first_error_in_code(extension, text),
        #[cfg(not(feature = "syntax"))]
        _ => None,
    }
}

#[cfg(feature = "syntax")]
fn first_error_in_code(extension: &str, text: &str) -> Option<usize> {
    let language = match extension {
        "go" => tree_sitter_go::LANGUAGE,
        "js" | "cjs" | "mjs" | "jsx" => tree_sitter_javascript::LANGUAGE,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        _ => return None,
    };
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&language.into()).ok()?;
    let tree = parser.parse(text, None)?;
    let (mut node, mut cursor) = (tree.root_node(), tree.walk());
    if !node.has_error() {
        return None;
    }
    while let Some(child) = node.children(&mut cursor).find(|child| child.has_error()) {
        node = child;
    }
    Some(node.start_position().row + 1)
}
