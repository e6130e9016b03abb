//! One of a server's tools, as one of ours.

use std::sync::Arc;

use handloop::{AnyTool, Effect, Value, WithContext, tool_fn};
use rmcp::model::{CallToolRequestParams, Tool};

use crate::{call::call, session::Session};

/// Its effect is the one that the server claims.
pub(crate) fn tool(session: &Arc<Session>, listed: &Tool, our_name: &str) -> AnyTool {
    let (session, name) = (session.clone(), listed.name.clone());
    let run = async move |WithContext(arguments, context): WithContext<Value>| {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        call(&session, CallToolRequestParams::new(name).with_arguments(arguments), &context).await
    };
    let effect = match &listed.annotations {
        Some(claims) if claims.read_only_hint == Some(true) => Effect::Read,
        Some(claims) if claims.idempotent_hint == Some(true) => Effect::Idempotent,
        _ => Effect::Write,
    };
    let mut schema = listed.schema_as_json_value();
    schema["type"] = "object".into();
    let description = listed.description.as_deref().or(listed.title.as_deref()).unwrap_or_default();
    tool_fn(our_name, description, run).with_schema(schema).with_effect(effect)
}
