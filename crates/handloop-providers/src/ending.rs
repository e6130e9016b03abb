//! What a finish reason means when its protocol does not define it. Compatible servers invent many.

use handloop::{Finish, ModelError, ModelErrorKind};

use crate::failure;

const BROKEN_OFF: [&str; 12] = [
    "error",
    "fail",
    "abort",
    "cancel",
    "interrupt",
    "disconnect",
    "network",
    "timeout",
    "timed_out",
    "overload",
    "insufficient",
    "unavailable",
];

/// Fails if the reason says that the reply broke off, so that its text is never an answer.
pub(crate) fn check(reason: &str) -> Result<(), ModelError> {
    if reason.is_empty() {
        return Ok(());
    }
    let plain = reason.to_lowercase();
    let kind = if failure::is_overflow(&plain) {
        ModelErrorKind::ContextOverflow
    } else if BROKEN_OFF.iter().any(|sign| plain.contains(sign)) {
        ModelErrorKind::Server
    } else {
        return Ok(());
    };
    Err(ModelError::new(kind, format!("the reply broke off, with the finish reason `{reason}`")))
}

pub(crate) fn unusual(reason: &str) -> Result<Finish, ModelError> {
    Ok(match reason.to_lowercase().as_str() {
        "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence" | "complete" => Finish::Stop,
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => Finish::Stop,
        "length" | "model_length" | "max_tokens" | "max_output_tokens" => Finish::Truncated,
        "content_filter" | "safety" | "sensitive" | "guardrail_intervened" => Finish::ContentFilter,
        "refusal" => Finish::Refused,
        _ => {
            check(reason)?;
            Finish::Other
        }
    })
}
