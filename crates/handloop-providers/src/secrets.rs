//! Takes keys out of what a server says back.

use std::collections::HashSet;

/// A shorter secret is a placeholder, and replacing it would garble the message.
const LEAST_BYTES: usize = 4;
/// Any piece of a secret this long is taken out, since a server can cut, wrap or escape the whole.
const PIECE_BYTES: usize = 12;

pub(crate) fn redacted<'a>(text: &str, secrets: impl Iterator<Item = &'a String>) -> String {
    let mut is_secret = vec![false; text.len()];
    for secret in secrets.map(|secret| secret.trim()).filter(|secret| secret.len() >= LEAST_BYTES) {
        let length = secret.len().min(PIECE_BYTES);
        let pieces: HashSet<_> = secret.as_bytes().windows(length).collect();
        for (at, window) in text.as_bytes().windows(length).enumerate() {
            if pieces.contains(window) {
                is_secret[at..at + length].fill(true);
            }
        }
    }
    let mut shown = String::new();
    for (at, c) in text.char_indices() {
        if !is_secret[at] {
            shown.push(c);
        } else if !shown.ends_with("[redacted]") {
            shown += "[redacted]";
        }
    }
    shown
}
