//! Output that keeps to its budget, with room left to say how to get the rest.

use handloop::CallContext;

/// Enough for a closing note, which can name a path or two.
const NOTE_BYTES: usize = 400;

pub(crate) struct Page {
    text: String,
    room: usize,
}

impl Page {
    pub(crate) fn new(context: &CallContext) -> Self {
        let budget = context.output_budget();
        Self { text: String::new(), room: budget.saturating_sub(NOTE_BYTES).max(budget / 2) }
    }

    /// The bytes that are left for lines.
    pub(crate) fn room(&self) -> usize {
        self.room.saturating_sub(self.text.len())
    }

    pub(crate) fn has(&self, line: &str) -> bool {
        self.text.lines().any(|added| added == line)
    }

    /// Adds a line if it fits, and says whether it did.
    pub(crate) fn offer(&mut self, line: &str) -> bool {
        let fits = line.len() < self.room();
        if fits {
            self.add(line);
        }
        fits
    }

    /// Adds lines until one does not fit, and says how many did.
    pub(crate) fn offer_all<'a>(&mut self, lines: impl IntoIterator<Item = &'a String>) -> usize {
        lines.into_iter().take_while(|line| self.offer(line)).count()
    }

    /// Adds a line that must be there.
    pub(crate) fn add(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Says what a search left out, if it left out anything.
    pub(crate) fn add_unsearched(&mut self, phrases: &[String]) {
        if !phrases.is_empty() {
            self.add(&format!("[Not searched: {}.]", phrases.join("; ")));
        }
    }

    pub(crate) fn into_text(mut self) -> String {
        self.text.pop();
        self.text
    }
}

/// The start of something that the model wrote, to quote back to it.
pub(crate) fn excerpt(text: &str) -> String {
    let end = text.floor_char_boundary(120);
    text[..end].replace('\n', "\\n") + if end < text.len() { "…" } else { "" }
}

/// `1 file`, `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
