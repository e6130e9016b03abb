//! The id that a client gives a conversation.

const MAX_BYTES: usize = 128;

/// Hosts make file names and keys of these, so only the plainest pass.
pub(crate) fn check(id: &str) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    if id.is_empty() || id.len() > MAX_BYTES || !id.bytes().all(is_plain) {
        return Err(format!(
            "A conversation's id is 1 to {MAX_BYTES} letters, digits, `-` or `_`."
        ));
    }
    Ok(())
}
