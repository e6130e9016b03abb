//! A reply while it is being read.

use std::{borrow::Cow, mem};

use crate::{
    message::{Content, Message, Part, Role, ToolCall},
    record::{Notice, NoticeKind},
};

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub(super) parts: Vec<Cow<'a, Part>>,
    /// One for each call among the parts, which it replaces in the end.
    pub(super) calls: Vec<ToolCall>,
    pub(super) notice: Option<Notice>,
    /// The answer, where that is not simply the message's text.
    pub(super) answer: Option<String>,
    pub(super) duplicates: u32,
    /// Whether it differs from what the model wrote in more than its calls' ids.
    pub(super) is_changed: bool,
    /// Whether an answer that no check has seen was taken out, so that the original must not be kept.
    pub(super) has_lost_answer: bool,
}

impl Draft<'_> {
    pub(super) fn tell(&mut self, kind: NoticeKind, text: impl Into<String>) {
        self.notice = Some(Notice { kind, text: text.into() });
    }

    pub(super) fn drop_calls_beyond(&mut self, most: usize) {
        if self.calls.len() <= most {
            return;
        }
        self.is_changed = true;
        self.calls.truncate(most);
        let mut calls_seen = 0;
        self.parts.retain(|part| {
            if !matches!(part.content(), Content::ToolCall(_)) {
                return true;
            }
            calls_seen += 1;
            calls_seen <= most
        });
    }

    /// Puts `prose` in the place of all the text, and the rescued calls after it.
    pub(super) fn replace_markup(&mut self, prose: &str) {
        let mut needs_prose = !prose.is_empty();
        for part in mem::take(&mut self.parts) {
            if part.as_text().is_none() {
                self.parts.push(part);
            } else if needs_prose {
                self.parts.push(Cow::Owned(part.with_content(Content::Text(prose.into()))));
                needs_prose = false;
            }
        }
        self.parts.extend(self.calls.iter().map(|call| Cow::Owned(call.clone().into())));
        self.is_changed = true;
    }

    /// The message for the history.
    pub(super) fn take_message(&mut self) -> Message {
        let mut calls = mem::take(&mut self.calls).into_iter();
        let mut parts = Vec::with_capacity(self.parts.len());
        for part in mem::take(&mut self.parts) {
            if !matches!(part.content(), Content::ToolCall(_)) {
                parts.push(part.into_owned());
            } else if let Some(call) = calls.next() {
                parts.push(part.with_content(Content::ToolCall(call)));
            }
        }
        Message::new(Role::Assistant, parts)
    }
}
