//! Takes the lines of hidden files out of what git prints from a repository's history.

use std::io;

use aho_corasick::{AhoCorasick, MatchKind};

/// A shorter line is punctuation or a common word, and no secret.
const LEAST_BYTES: usize = 8;

pub(crate) struct Mask(AhoCorasick);

impl Mask {
    /// `None` if there is nothing to take out.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a sandbox has one"))]
    pub(crate) fn of(secrets: &str) -> io::Result<Option<Self>> {
        let lines = secrets.lines().map(str::trim).filter(|line| line.len() >= LEAST_BYTES);
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(lines);
        let finder = finder.map_err(io::Error::other)?;
        Ok((finder.patterns_len() > 0).then_some(Self(finder)))
    }

    pub(crate) fn apply(&self, text: &str) -> String {
        let mut masked = String::new();
        self.0.replace_all_with(text, &mut masked, |_, _, masked| {
            masked.push_str("[a line of a hidden file]");
            true
        });
        masked
    }
}
