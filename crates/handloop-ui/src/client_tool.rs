//! Tools whose work is done in the browser.

use handloop::{AnyTool, Effect, Form, HeldCall, Value, WithContext, json, tool_fn};

/// It is stored with the held call. So the journal, and no request, says whose result a client may give.
const MARK: &str = "handloop-ui: a client's tool";

/// A tool that the page runs, such as one that reads the selection or asks for a choice. The turn
/// pauses until the client has sent the result. A client can give the result of no other tool.
///
/// That result is the user's word. It passes `after_tool`, as any result does.
///
/// ```
/// use handloop::json;
///
/// let schema = json!({"type": "object", "properties": {}});
/// let tool = handloop_ui::client_tool("time_zone", "Returns the user's time zone.", schema);
/// # assert_eq!(tool.name(), "time_zone");
/// ```
pub fn client_tool(
    name: impl Into<String>,
    description: impl Into<String>,
    schema: Value,
) -> AnyTool {
    let wait = async |WithContext(_, context): WithContext<Value>| {
        let form = Form::new("This tool runs in the client.", json!({})).with_state(MARK.into());
        Err(context.ask(form))
    };
    // On this side it changes nothing, and several can wait together.
    tool_fn(name, description, wait).with_schema(schema).with_effect(Effect::Read)
}

pub(crate) fn is_waiting(held: &HeldCall) -> bool {
    held.form().is_some_and(|form| form.state() == MARK)
}
