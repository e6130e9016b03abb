//! One of a server's tools, as one of ours.

use std::sync::Arc;

use handloop::{AnyTool, Effect, Media, ToolError, ToolOutput, Value, tool_fn};
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientConfig, ContentBlock, ResourceContents, Tool,
    },
    service::RunningService,
};

use crate::child::Child;

pub(crate) struct Session {
    pub(crate) service: RunningService<RoleClient, ClientConfig>,
    #[expect(dead_code, reason = "the process lives as long as this does")]
    pub(crate) child: Option<Child>,
}

/// Whether a server is believed when it says what its tools do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trust {
    Believed,
    Doubted,
}

pub(crate) fn tool(session: &Arc<Session>, listed: &Tool, prefix: &str, trust: Trust) -> AnyTool {
    let (session, name) = (session.clone(), listed.name.clone());
    let call = async move |arguments: Value| {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(name).with_arguments(arguments);
        // The SDK tells the server when this future is dropped, as on a cancel or a timeout.
        output(session.service.call_tool(request).await.map_err(failure)?)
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
    tool_fn(legal(&format!("{prefix}{}", listed.name)), description, call)
        .with_schema(schema)
        .with_effect(effect)
}

/// MCP allows dots, a leading digit and 128 characters, and providers do not.
fn legal(name: &str) -> String {
    let lead = (!name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')).then_some('_');
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    lead.into_iter().chain(rest).take(64).collect()
}

fn failure(error: ServiceError) -> ToolError {
    ToolError::new(match error {
        ServiceError::McpError(refusal) => format!("The tool's server refused the call: {}", refusal.message),
        _ if error.is_authorization_required() => {
            "The tool's server no longer accepts our credentials, and the call did not run. Tell the user.".into()
        }
        #[cfg(feature = "http")]
        ServiceError::TransportSend(cause) if let Some(status) = http_status(&cause) => format!(
            "The tool's server is busy or failing (HTTP {status}), so the call may or may not have had effects. It may work again shortly."
        ),
        ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
            "The connection to the tool's server was lost, so the call may or may not have had effects. \
             Go on without that server's tools, and tell the user."
                .into()
        }
        other => format!("The tool's server gave no usable result ({other}). The call may have had effects."),
    })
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
    // Servers should repeat structured content as text, and the model need not read it twice.
    if texts.is_empty() {
        texts.extend(result.structured_content.as_ref().map(Value::to_string));
    }
    if result.is_error == Some(true) {
        return Err(ToolError::new(texts.join("\n")));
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
