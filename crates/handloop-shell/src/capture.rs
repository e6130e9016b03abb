//! Keeps the head and the tail of any amount of output, and passes all of it on as progress.

use handloop::CallContext;

use crate::screen::Screen;

/// For the note on what was left out, and the verdict.
const NOTE_BYTES: usize = 700;
const SHORT_LINE_BYTES: usize = 200;

/// How programs report what Landlock does to them.
const DENIALS: [&str; 8] = [
    "ermission denied",
    "peration not permitted",
    "EACCES",
    "ailed to connect",
    "ouldn't connect",
    "ould not connect",
    "ould not resolve",
    "nvalid cross-device link",
];

pub(crate) struct Capture<'a> {
    context: &'a CallContext,
    screen: Screen,
    room: usize,
    head: String,
    tail: String,
    /// The bytes between the two.
    omitted: usize,
    was_denied: bool,
}

impl<'a> Capture<'a> {
    pub(crate) fn new(context: &'a CallContext) -> Self {
        let budget = context.output_budget();
        let room = budget.saturating_sub(NOTE_BYTES).max(budget / 4);
        let (screen, head, tail) = Default::default();
        Self { context, screen, room, head, tail, omitted: 0, was_denied: false }
    }

    pub(crate) fn add(&mut self, bytes: &[u8]) {
        let text = self.screen.feed(bytes);
        self.keep(&text);
    }

    /// The end gets most of the room, since that is where errors and summaries are.
    fn keep(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.context.progress(text);
        self.was_denied = self.was_denied || DENIALS.iter().any(|sign| text.contains(sign));
        let head_room = if self.tail.is_empty() && self.omitted == 0 {
            self.room / 3 - self.head.len()
        } else {
            0
        };
        let (head, tail) = text.split_at(text.floor_char_boundary(head_room));
        self.head += head;
        self.tail += tail;
        let excess = self
            .tail
            .ceil_char_boundary((self.head.len() + self.tail.len()).saturating_sub(self.room));
        self.tail.drain(..excess);
        self.omitted += excess;
    }

    /// The output, ending in a newline unless it is empty, and whether it tells of a denial.
    pub(crate) fn finish(mut self) -> (String, bool) {
        let last = self.screen.finish();
        self.keep(&last);
        let mut text = if self.omitted == 0 {
            self.head + &self.tail
        } else {
            // Whole lines, unless that would cost much.
            let head = match self.head.rsplit_once('\n') {
                Some((lines, part)) if part.len() < SHORT_LINE_BYTES => lines,
                _ => &self.head,
            };
            let tail = match self.tail.split_once('\n') {
                Some((part, lines)) if part.len() < SHORT_LINE_BYTES => lines,
                _ => &self.tail,
            };
            let total = self.head.len() + self.omitted + self.tail.len();
            let omitted = total - head.len() - tail.len();
            format!(
                "{head}\n[{omitted} of {total} bytes omitted. To see them, filter the output with grep or send it to a file.]\n{tail}"
            )
        };
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        (text, self.was_denied)
    }
}
