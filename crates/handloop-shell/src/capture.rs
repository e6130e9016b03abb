//! Keeps the head and the tail of any amount of output.

use std::{mem, sync::Arc};

use crate::{mask::Mask, screen::Screen};

/// For the note on what was left out, and the verdict.
const NOTE_BYTES: usize = 700;
const SHORT_LINE_BYTES: usize = 200;

/// How programs report what the sandbox does to them. A first letter can be of either case.
const DENIALS: [&str; 17] = [
    "ermission denied",
    "peration not permitted",
    "ccess denied",
    "AccessDenied",
    "PermissionError",
    "EACCES",
    "EPERM",
    "EAI_AGAIN",
    "ailed to connect",
    "ouldn't connect",
    "ould not connect",
    "ould not resolve",
    "ailure in name resolution",
    "UnknownHostException",
    "nvalid cross-device link",
    "ot a git repository",
    "lease tell me who you are",
];

#[derive(Default)]
pub(crate) struct Capture {
    screen: Screen,
    mask: Option<Arc<Mask>>,
    room: usize,
    head: String,
    tail: String,
    /// The bytes between the two.
    omitted: usize,
    was_denied: bool,
}

/// Output for the model.
pub(crate) struct Output {
    /// It ends in a newline, unless it is empty.
    pub(crate) text: String,
    pub(crate) tells_of_denial: bool,
}

impl Capture {
    pub(crate) fn new(budget: usize, mask: Option<Arc<Mask>>) -> Self {
        Self { room: room(budget), mask, ..Self::default() }
    }

    /// Gives the text that these bytes complete.
    pub(crate) fn add(&mut self, bytes: &[u8]) -> String {
        let text = self.screen.feed(bytes);
        self.keep(text)
    }

    /// Takes the last line as it stands, and gives it.
    pub(crate) fn end(&mut self) -> String {
        let text = self.screen.finish();
        self.keep(text)
    }

    /// The end of the line that is being written, such as a progress bar or a prompt.
    pub(crate) fn unfinished(&self) -> String {
        let line = self.masked(self.screen.unfinished());
        line[line.ceil_char_boundary(line.len().saturating_sub(SHORT_LINE_BYTES))..].trim().into()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.head.is_empty() && self.tail.is_empty()
    }

    /// All that has come since this was last called, within a budget.
    pub(crate) fn take(&mut self, budget: usize) -> Output {
        let (screen, mask) = (mem::take(&mut self.screen), self.mask.clone());
        let fresh = Self { screen, mask, room: self.room, ..Self::default() };
        let mut taken = mem::replace(self, fresh);
        taken.room = taken.room.min(room(budget));
        taken.fit();
        taken.into_output()
    }

    /// Gives the text back as it was kept.
    fn keep(&mut self, text: String) -> String {
        let text = self.masked(text);
        self.was_denied = self.was_denied || DENIALS.iter().any(|sign| text.contains(sign));
        if self.tail.is_empty() && self.omitted == 0 {
            self.head += &text;
        } else {
            self.tail += &text;
        }
        self.fit();
        text
    }

    fn masked(&self, text: String) -> String {
        match &self.mask {
            Some(mask) => mask.apply(&text),
            None => text,
        }
    }

    /// The end gets most of the room, since that is where errors and summaries are.
    fn fit(&mut self) {
        let beyond_head = self.head.split_off(self.head.floor_char_boundary(self.room / 3));
        if self.omitted == 0 {
            self.tail.insert_str(0, &beyond_head);
        } else {
            self.omitted += beyond_head.len();
        }
        let excess = (self.head.len() + self.tail.len()).saturating_sub(self.room);
        let excess = self.tail.ceil_char_boundary(excess);
        self.tail.drain(..excess);
        self.omitted += excess;
    }

    fn into_output(self) -> Output {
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
        Output { text, tells_of_denial: self.was_denied }
    }
}

fn room(budget: usize) -> usize {
    budget.saturating_sub(NOTE_BYTES).max(budget / 4)
}
