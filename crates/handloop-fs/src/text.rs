//! Reads a file as people really save it, and gives UTF-8.

use std::{
    borrow::Cow,
    io::{self, Read},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How much of a file's start decides its format.
pub(crate) const SAMPLE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub(crate) encoding: &'static Encoding,
    pub(crate) bom_bytes: usize,
    /// Whether lines end in a carriage return alone.
    pub(crate) bare_cr: bool,
}

impl Format {
    /// `None` for a binary file.
    pub(crate) fn of(sample: &[u8]) -> Option<Self> {
        let (encoding, bom_bytes) = match Encoding::for_bom(sample) {
            // That is how UTF-32 starts.
            Some((_, 2)) if sample[2..].starts_with(&[0, 0]) => return None,
            Some(marked) => marked,
            None if is_binary(sample) => return None,
            None if is_utf8(sample) => (UTF_8, 0),
            None => (handloop_text::encoding_of(sample), 0),
        };
        // The sample's end can fall between a CR and its LF.
        let whole = &sample[..sample.len().min(SAMPLE_BYTES - 2)];
        let bare_cr =
            memchr::memchr(b'\n', sample).is_none() && memchr::memchr(b'\r', whole).is_some();
        Some(Self { encoding, bom_bytes, bare_cr })
    }

    /// Nothing in a file says which of the older encodings it is in, and a short one fits several.
    pub(crate) fn is_guess(self) -> bool {
        ![UTF_8, UTF_16LE, UTF_16BE].contains(&self.encoding)
    }

    /// Whether the bytes after any mark need no decoding.
    pub(crate) fn is_plain(self) -> bool {
        self.encoding == UTF_8 && !self.bare_cr
    }

    /// The file's text, from its sample and the rest of it.
    pub(crate) fn decode<'a>(self, sample: &'a [u8], rest: impl Read + 'a) -> Box<dyn Read + 'a> {
        let mut reader: Box<dyn Read> = Box::new(sample[self.bom_bytes..].chain(rest));
        if self.encoding != UTF_8 {
            let mut decoder = DecodeReaderBytesBuilder::new();
            reader =
                Box::new(decoder.encoding(Some(self.encoding)).bom_sniffing(false).build(reader));
        }
        if self.bare_cr { Box::new(CrAsLf(reader)) } else { reader }
    }
}

fn is_utf8(sample: &[u8]) -> bool {
    let valid = Encoding::utf8_valid_up_to(sample);
    // The sample's end can fall inside a character.
    valid == sample.len() || (sample.len() == SAMPLE_BYTES && valid + 4 > SAMPLE_BYTES)
}

/// Source code can have a few zeros, in a string or by accident.
fn is_binary(sample: &[u8]) -> bool {
    let is_control = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let has_many = || sample.iter().filter(is_control).count() > 1 + sample.len() / 10;
    memchr::memchr(0, sample).is_some() && (!is_utf8(sample) || has_many())
}

struct CrAsLf<R>(R);

impl<R: Read> Read for CrAsLf<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        for byte in &mut buffer[..count] {
            if *byte == b'\r' {
                *byte = b'\n';
            }
        }
        Ok(count)
    }
}

/// Replaces `sample` with the start of a file.
pub(crate) fn sample(file: impl Read, sample: &mut Vec<u8>) -> io::Result<()> {
    sample.clear();
    sample.reserve(SAMPLE_BYTES);
    file.take(SAMPLE_BYTES as u64).read_to_end(sample).map(drop)
}

/// A small file's whole text, or `None` if it is binary.
pub(crate) fn read_all(mut file: impl Read) -> io::Result<Option<String>> {
    let (mut start, mut bytes) = (Vec::new(), Vec::new());
    sample(&mut file, &mut start)?;
    let Some(format) = Format::of(&start) else { return Ok(None) };
    format.decode(&start, file).read_to_end(&mut bytes)?;
    Ok(Some(lenient(&bytes).into_owned()))
}

/// UTF-8 in which a stray byte is shown as Windows-1252, which is what it usually is.
pub(crate) fn lenient(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.into();
    }
    let stray = |bytes| WINDOWS_1252.decode_without_bom_handling(bytes).0;
    bytes
        .utf8_chunks()
        .flat_map(|chunk| [chunk.valid().into(), stray(chunk.invalid())])
        .collect::<String>()
        .into()
}

/// The nearest character boundary at or before `at`.
pub(crate) fn boundary(bytes: &[u8], at: usize) -> usize {
    let continues = |at: &usize| bytes.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
    let at = at.min(bytes.len());
    (at.saturating_sub(3)..=at).rev().find(|at| !continues(at)).unwrap_or(at)
}
