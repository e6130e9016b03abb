use handloop::{Message, Run, ToolCall, json};

/// A first look that searches the files for the user's words, which a small model seldom thinks of.
pub fn passages_for_prompt(run: &Run) -> Vec<ToolCall> {
    let question = run.prompt().map(Message::text).unwrap_or_default();
    vec![ToolCall::new("find_passages", json!({ "query": question }).to_string())]
}
