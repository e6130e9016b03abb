use std::{fmt, sync::Arc};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// An image or a document. It is held in base64, the form that every provider takes.
///
/// ```
/// use handloop::{Media, Message, Part, Role};
///
/// let image = Media::new("image/png", b"\x89PNG");
/// assert_eq!(image.base64(), "iVBORw==");
/// let prompt = Message::new(Role::User, [Part::text("What is this?"), image.into()]);
/// assert_eq!(prompt.parts().len(), 2);
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Media {
    media_type: String,
    base64: Arc<str>,
}

impl Media {
    /// A file's bytes, with a type such as `image/png` or `application/pdf`.
    pub fn new(media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::from_base64(media_type, BASE64_STANDARD.encode(bytes))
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
