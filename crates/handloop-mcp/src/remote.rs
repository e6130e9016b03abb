//! One of a server's tools, as one of ours.

use std::sync::Arc;

use handloop::{AnyTool, Effect, Media, ToolError, ToolOutput, Value, serde_json, tool_fn};
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientConfig, ContentBlock, ResourceContents, Tool,
    },
    service::RunningService,
};

use crate::{child::Child, unreadable};

pub(crate) struct Session {
    pub(crate) service: RunningService<RoleClient, ClientConfig>,
    #[expect(dead_code, reason = "the process lives as long as this does")]
    pub(crate) child: Option<Child>,
    pub(crate) token: Option<String>,
}

/// Whether a server is believed when it says what its tools do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trust {
    Believed,
    Doubted,
}

pub(crate) fn tool(session: &Arc<Session>, listed: &Tool, our_name: &str, trust: Trust) -> AnyTool {
    let (session, name) = (session.clone(), listed.name.clone());
    let call = async move |arguments: Value| {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(name).with_arguments(arguments);
        // The SDK tells the server when this future is dropped, as on a cancel or a timeout.
        match session.service.call_tool(request).await {
            Ok(result) => output(result),
            Err(error) => {
                Err(ToolError::new(without_token(&failure(error), session.token.as_ref())))
            }
        }
    };
    let effect = match &listed.annotations {
        _ if trust == Trust::Doubted => Effect::Write,
        Some(claims) if claims.read_only_hint == Some(true) => Effect::Read,
        Some(claims) if claims.idempotent_hint == Some(true) => Effect::Idempotent,
        _ => Effect::Write,
    };
    let mut schema = listed.schema_as_json_value();
    schema["type"] = "object".into();
    let description = listed.description.as_deref().or(listed.title.as_deref()).unwrap_or_default();
    tool_fn(our_name, description, call).with_schema(schema).with_effect(effect)
}

/// A server's error can quote the token that it was sent.
pub(crate) fn without_token(message: &str, token: Option<&String>) -> String {
    match token {
        Some(token) if !token.is_empty() => message.replace(token, "[redacted]"),
        _ => message.into(),
    }
}

fn failure(error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) if error.code.0 == unreadable::CODE => no_result(&error.message),
        ServiceError::McpError(refusal) => format!("The tool's server refused the call: {}", refusal.message),
        _ if error.is_authorization_required() => {
            "The tool's server no longer accepts our credentials, and the call did not run. Tell the user.".into()
        }
        #[cfg(feature = "http")]
        ServiceError::TransportSend(cause) if let Some(status) = http_status(&cause) => format!(
            "The tool's server is busy or failing (HTTP {status}), so the call may or may not have had effects. It may work again shortly."
        ),
        #[cfg(feature = "http")]
        ServiceError::TransportSend(cause) if is_unreadable(&cause) => no_result("its reply cannot be read"),
        ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
            "The connection to the tool's server was lost, so the call may or may not have had effects. \
             Go on without that server's tools, and tell the user."
                .into()
        }
        other => no_result(&other.to_string()),
    }
}

fn no_result(why: &str) -> String {
    format!("The tool's server gave no usable result ({why}). The call may have had effects.")
}

#[cfg(feature = "http")]
fn is_unreadable(cause: &rmcp::transport::DynamicTransportError) -> bool {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let error = cause.error.downcast_ref::<StreamableHttpError<reqwest::Error>>();
    matches!(error, Some(StreamableHttpError::UnexpectedServerResponse(_)))
}

/// A rate limit or a server's error, after which the connection is still good.
#[cfg(feature = "http")]
fn http_status(cause: &rmcp::transport::DynamicTransportError) -> Option<u16> {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    match cause.error.downcast_ref::<StreamableHttpError<reqwest::Error>>()? {
        StreamableHttpError::HttpStatus(refusal) => Some(refusal.status),
        _ => None,
    }
}

fn output(result: CallToolResult) -> Result<ToolOutput, ToolError> {
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(block) => texts.push(block.text),
            ContentBlock::Image(image) => {
                files.push(Media::from_base64(image.mime_type, image.data))
            }
            ContentBlock::Audio(audio) => {
                files.push(Media::from_base64(audio.mime_type, audio.data))
            }
            ContentBlock::ResourceLink(link) => texts.push(format!("{}: {}", link.name, link.uri)),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    texts.push(format!("{uri}:\n{text}"))
                }
                ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                    files.push(Media::from_base64(
                        mime_type.unwrap_or("application/octet-stream".into()),
                        blob,
                    ));
                }
                _ => texts.push("[A resource of an unknown kind was left out.]".into()),
            },
            _ => texts.push("[Content of an unknown kind was left out.]".into()),
        }
    }
    if let Some(structured) = &result.structured_content
        && !is_repeated_in(&texts, structured)
    {
        texts.push(structured.to_string());
    }
    if result.is_error == Some(true) {
        let mut error =
            files.into_iter().fold(ToolError::new(texts.join("\n")), ToolError::with_media);
        if let Some(data) = result.structured_content {
            error = error.with_data(data);
        }
        return Err(error);
    }
    let mut output = ToolOutput::text(texts.join("\n"));
    for file in files {
        output = output.with_media(file);
    }
    if let Some(data) = result.structured_content {
        output = output.with_data(data);
    }
    Ok(output)
}

/// Servers should repeat structured content as text, and the model need not read it twice. The SDKs
/// put a result that is no object under one key, and give each item of a list a text of its own.
fn is_repeated_in(texts: &[String], structured: &Value) -> bool {
    let says = |text: &String, value: &Value| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    if texts.iter().any(|text| says(text, structured)) {
        return true;
    }
    let Some(fields) = structured.as_object().filter(|fields| fields.len() == 1) else {
        return false;
    };
    fields.values().any(|value| match value {
        _ if texts.iter().any(|text| says(text, value)) => true,
        Value::Array(items) if !items.is_empty() && items.len() == texts.len() => {
            texts.iter().zip(items).all(|(text, item)| says(text, item))
        }
        _ => false,
    })
}
