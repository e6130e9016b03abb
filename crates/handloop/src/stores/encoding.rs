//! A journal that an editor or a shell has saved as UTF-16 is read, and continued, as that.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    pub(super) fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// As UTF-8. Half a character becomes a byte that UTF-8 never has, so that its line is damaged
    /// or torn just as it would be there.
    pub(super) fn decode(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let unit = match self {
            Self::Utf8 => return bytes.into(),
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
        };
        let mut text = Vec::new();
        for decoded in char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)) {
            match decoded {
                Ok(whole) => text.extend(whole.encode_utf8(&mut [0; 4]).bytes()),
                Err(_) => text.push(0xff),
            }
        }
        text.into()
    }

    /// From valid UTF-8.
    pub(super) fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        let bytes = match self {
            Self::Utf8 => return text.into(),
            Self::Utf16Le => u16::to_le_bytes,
            Self::Utf16Be => u16::to_be_bytes,
        };
        String::from_utf8_lossy(text).encode_utf16().flat_map(bytes).collect()
    }
}
