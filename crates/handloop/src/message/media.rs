use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// An image or a document. It is held in base64, the form that every provider takes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Media {
    media_type: String,
    base64: Arc<str>,
}

impl Media {
    /// A file's bytes, with a type such as `image/png` or `application/pdf`.
    pub fn new(media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::from_base64(media_type, encode(bytes.as_ref()))
    }

    /// A file that is already in standard, padded base64.
    pub fn from_base64(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), base64: base64.into().into() }
    }

    /// Its type, such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Its bytes, in base64.
    pub fn base64(&self) -> &str {
        &self.base64
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Media({}, {} bytes of base64)", self.media_type, self.base64.len())
    }
}

fn encode(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut text = String::with_capacity(bytes.len().div_ceil(3) * 4);
    for group in bytes.chunks(3) {
        let byte = |at: usize| usize::from(group.get(at).copied().unwrap_or(0));
        let bits = byte(0) << 16 | byte(1) << 8 | byte(2);
        for at in 0..4 {
            let digit = DIGITS[bits >> (18 - 6 * at) & 63];
            text.push(if at <= group.len() { digit.into() } else { '=' });
        }
    }
    text
}
