//! A file's text as `read_file` shows it, edited so that no other byte changes.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::text::{self, Format, SAMPLE_BYTES};

/// Counting every overlapping match could take quadratic time.
const MAX_COUNTED: usize = 1000;

#[derive(Clone, Debug)]
pub(super) struct Document {
    format: Format,
    bom: Vec<u8>,
    /// UTF-8 with the file's own line endings, and any stray bytes that it has.
    body: Vec<u8>,
}

impl Document {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, String> {
        let format = Format::of(&bytes[..bytes.len().min(SAMPLE_BYTES)]);
        let format =
            format.ok_or_else(|| format!("it is a binary file of {} bytes", bytes.len()))?;
        let (bom, rest) = bytes.split_at(format.bom_bytes);
        if format.encoding == UTF_8 {
            return Ok(Self { format, bom: bom.into(), body: rest.into() });
        }
        let body = format.encoding.decode_without_bom_handling(rest).0.into_owned().into();
        let document = Self { format, bom: bom.into(), body };
        if !document.to_bytes().is_ok_and(|again| again == bytes) {
            let name = format.encoding.name();
            return Err(format!("it is in {name}, and some of its bytes would be lost"));
        }
        Ok(document)
    }

    /// New content, in the encoding and with the line endings of what it replaces.
    pub(super) fn rewritten(old: Option<&Self>, content: &str) -> Self {
        let plain = Format { encoding: UTF_8, bom_bytes: 0, bare_cr: false };
        let Some(old) = old else {
            return Self { format: plain, bom: Vec::new(), body: content.into() };
        };
        let content =
            if old.bom.is_empty() { content } else { content.trim_start_matches('\u{feff}') };
        let ending = if content.contains('\r') { "\n" } else { old.ending_at(0) };
        Self {
            format: old.format,
            bom: old.bom.clone(),
            body: content.replace('\n', ending).into(),
        }
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, String> {
        let encoding = self.format.encoding;
        let utf16 = |unit: fn(u16) -> [u8; 2]| self.text().encode_utf16().flat_map(unit).collect();
        let body: Vec<u8> = if encoding == UTF_8 {
            self.body.clone()
        } else if encoding == UTF_16LE {
            utf16(u16::to_le_bytes)
        } else if encoding == UTF_16BE {
            utf16(u16::to_be_bytes)
        } else {
            let text = self.text();
            let (bytes, _, lacks_a_character) = encoding.encode(&text);
            if lacks_a_character {
                let name = encoding.name();
                return Err(format!("It is in {name}, which lacks a character of the new text."));
            }
            bytes.into()
        };
        Ok([&self.bom[..], &body].concat())
    }

    pub(super) fn text(&self) -> Cow<'_, str> {
        text::lenient(&self.body)
    }

    /// The line on which `new` stands, if the text is as replacing `old` would have left it.
    pub(super) fn line_of_replaced(&self, old: &str, new: &str) -> Option<usize> {
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        if old.is_empty() || new.is_empty() {
            return None;
        }
        let view = View::of(self);
        let at = view.only_place(&new).ok()?;
        // An edit that adds to its old text leaves that inside the new.
        let is_replaced = view.text.matches(&old).count() == new.matches(&old).count();
        is_replaced.then(|| view.line_of(at))
    }

    /// Replaces the one place where `old` stands, and returns the line on which the change begins. If
    /// it stands nowhere, `on_miss` words the error from the file's text, `old` and `new`.
    pub(super) fn replace(
        &mut self,
        old: &str,
        new: &str,
        on_miss: fn(&str, &str, &str) -> String,
    ) -> Result<usize, String> {
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        if old.is_empty() {
            return Err("`old_text` is empty. To add text, put a line that is there in both `old_text` and `new_text`.".into());
        }
        let view = View::of(self);
        let start = view
            .only_place(&old)
            .map_err(|why| why.unwrap_or_else(|| on_miss(&view.text, &old, &new)))?;

        // What the two texts share keeps its own bytes.
        let length = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
            pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
        };
        let head = length(&mut old.chars().zip(new.chars()));
        let tail = length(&mut old[head..].chars().rev().zip(new[head..].chars().rev()));
        let added = &new[head..new.len() - tail];
        if !added.is_ascii() && std::str::from_utf8(&self.body).is_err() {
            return Err(
                "the file is not all UTF-8, so only ASCII can be added without mixing encodings."
                    .into(),
            );
        }
        let (from, to) = (view.in_body(start + head), view.in_body(start + old.len() - tail));
        // Each line break keeps the ending of the one that it replaces.
        let mut breaks = memchr::memchr_iter(b'\n', &self.body[from..to]).map(|at| from + at);
        let usual = self.ending_at(from);
        let ended = |line: &str| match line.strip_suffix('\n') {
            Some(text) => format!("{text}{}", breaks.next().map_or(usual, |at| self.ending_at(at))),
            None => line.into(),
        };
        let added: String = added.split_inclusive('\n').map(ended).collect();
        self.body.splice(from..to, added.bytes());
        Ok(view.line_of(start + head))
    }

    /// The ending of the line at `offset`, or of the one before if it has none.
    fn ending_at(&self, offset: usize) -> &'static str {
        let after = memchr::memchr(b'\n', &self.body[offset..]).map(|at| offset + at);
        match after.or_else(|| memchr::memrchr(b'\n', &self.body)) {
            _ if self.format.bare_cr => "\r",
            Some(at) if self.body[..at].ends_with(b"\r") => "\r\n",
            _ => "\n",
        }
    }
}

/// The text with plain newlines and no stray bytes, and the way back to the body.
struct View {
    text: String,
    /// Offsets in the text and in the body, after each place where their lengths differ.
    anchors: Vec<(usize, usize)>,
}

impl View {
    fn of(document: &Document) -> Self {
        let (mut text, mut anchors, mut offset) = (String::new(), vec![(0, 0)], 0);
        let ending = if document.format.bare_cr { "\r" } else { "\r\n" };
        let mut add = |shown: &str, bytes: usize| {
            text.push_str(shown);
            offset += bytes;
            if shown.len() != bytes {
                anchors.push((text.len(), offset));
            }
        };
        for chunk in document.body.utf8_chunks() {
            for line in chunk.valid().split_inclusive(ending) {
                let bare = line.strip_suffix(ending).unwrap_or(line);
                add(bare, bare.len());
                if bare.len() < line.len() {
                    add("\n", ending.len());
                }
            }
            for stray in chunk.invalid().chunks(1) {
                add(&text::lenient(stray), 1);
            }
        }
        Self { text, anchors }
    }

    fn in_body(&self, offset: usize) -> usize {
        let (in_text, in_body) =
            self.anchors[self.anchors.partition_point(|(at, _)| *at <= offset) - 1];
        in_body + offset - in_text
    }

    fn line_of(&self, offset: usize) -> usize {
        memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count() + 1
    }

    /// Fails with `None` if it is nowhere, and with what to say if it is in several places.
    fn only_place(&self, wanted: &str) -> Result<usize, Option<String>> {
        let finder = memchr::memmem::Finder::new(wanted);
        let from = |start: usize| finder.find(&self.text.as_bytes()[start..]).map(|at| start + at);
        let places: Vec<_> =
            std::iter::successors(from(0), |at| from(at + 1)).take(MAX_COUNTED).collect();
        match places[..] {
            [] => Err(None),
            [only] => Ok(only),
            _ => {
                let lines: Vec<_> =
                    places.iter().take(10).map(|at| self.line_of(*at).to_string()).collect();
                let more = if places.len() == MAX_COUNTED { " or more" } else { "" };
                Err(Some(format!(
                    "`old_text` is there {}{more} times, first at lines {}. Include more of the text around the one that you mean.",
                    places.len(),
                    lines.join(", ")
                )))
            }
        }
    }
}
