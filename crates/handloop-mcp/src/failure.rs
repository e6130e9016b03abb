//! What the model is told when a request to a server fails. None is ever sent again.

use std::sync::Arc;

use handloop::ToolError;
use rmcp::{ServiceError, model::ErrorCode};

use crate::{link::Link, session::Session};

/// After any other error, the tool may have run.
const REFUSALS: [ErrorCode; 4] = [
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::RESOURCE_NOT_FOUND,
];

pub(crate) const LOST: &str = "The connection to the tool's server was lost, so the call may or may \
    not have had effects. The next call connects again. Check what was done before you repeat this one.";

impl Session {
    pub(crate) async fn link_for_call(&self) -> Result<Arc<Link>, ToolError> {
        self.link().await.map_err(|why| {
            ToolError::new(format!(
                "The call did not run, because of {why}. Go on without its tools, and tell the user."
            ))
        })
    }

    pub(crate) fn failed(&self, link: &Link, error: ServiceError) -> ToolError {
        ToolError::new(self.settings.without_secrets(&explain(link, error)))
    }
}

fn explain(link: &Link, error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) if REFUSALS.contains(&error.code) => {
            format!("The tool's server refused the call: {}", error.message)
        }
        ServiceError::McpError(error) => no_result(&error.message),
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
            link.mark_lost();
            LOST.into()
        }
        other => no_result(&other.to_string()),
    }
}

pub(crate) fn no_result(why: &str) -> String {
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
