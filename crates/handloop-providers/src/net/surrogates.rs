//! A server that counts in UTF-16 can end one delta with `\ud83d` and begin the next with `\ude00`.
//! Neither half is text, so they are joined before the events are parsed.

use std::{borrow::Cow, ops::RangeInclusive};

const HIGH: RangeInclusive<u16> = 0xd800..=0xdbff;
const LOW: RangeInclusive<u16> = 0xdc00..=0xdfff;
const ESCAPE_BYTES: usize = r"\u0000".len();

#[derive(Default)]
pub(super) struct Surrogates {
    /// The first half with which a string of an earlier event ended.
    waiting: Option<u16>,
}

impl Surrogates {
    /// The JSON with only whole pairs. A half that has no partner becomes U+FFFD.
    pub(super) fn mended<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        let mut escapes = memchr::memchr_iter(b'\\', json.as_bytes());
        if !escapes.any(|at| matches!(json.as_bytes()[at + 1..], [b'u', b'd' | b'D', ..])) {
            return json.into();
        }
        // One event can have the same text in several fields, and each needs the first half.
        let earlier = self.waiting.take();
        let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
        while let Some(at) = rest.find('\\') {
            mended += &rest[..at];
            rest = &rest[at..];
            let Some(half) = half_at(rest) else {
                let (escape, after) = rest.split_at(rest.ceil_char_boundary(2.min(rest.len())));
                mended += escape;
                rest = after;
                continue;
            };
            rest = &rest[ESCAPE_BYTES..];
            let mut units = vec![half];
            if LOW.contains(&half) {
                if let Some(high) = earlier
                    && mended.ends_with('"')
                {
                    units.insert(0, high);
                }
            } else if let Some(low) = half_at(rest).filter(|next| LOW.contains(next)) {
                units.push(low);
                rest = &rest[ESCAPE_BYTES..];
            } else if rest.starts_with('"') {
                self.waiting = Some(half);
                continue;
            }
            mended += &String::from_utf16_lossy(&units);
        }
        (mended + rest).into()
    }
}

/// The surrogate whose escape begins the text.
fn half_at(text: &str) -> Option<u16> {
    let unit = u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok()?;
    (HIGH.contains(&unit) || LOW.contains(&unit)).then_some(unit)
}
