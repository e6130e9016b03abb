//! Turns the deltas of one reply into events.

use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering},
};

use super::{event::Event, feed::Feed};
use crate::{
    machine::history::call_id,
    model::Delta,
    parse::{AnswerType, Filling},
    support::sync::lock,
};

pub(crate) struct Live<'a> {
    feed: &'a Feed,
    /// How many calls the run had made before this reply.
    earlier_calls: u64,
    calls_begun: AtomicU64,
    answer: Option<Mutex<Filling<'a>>>,
}

impl<'a> Live<'a> {
    pub(crate) fn new(feed: &'a Feed, earlier_calls: u64, answer: Option<&'a AnswerType>) -> Self {
        let answer = answer.map(|answer| Filling::new(answer).into());
        Self { feed, earlier_calls, calls_begun: AtomicU64::new(0), answer }
    }

    pub(crate) fn forward(&self, delta: Delta<'_>) {
        let feed = self.feed;
        match delta {
            Delta::Text(text) => feed.send_unhurried(|| Event::Text(text.into())),
            Delta::Reasoning(text) => feed.send_unhurried(|| Event::Reasoning(text.into())),
            Delta::Calling { index, name } => {
                let number =
                    self.earlier_calls + self.calls_begun.fetch_add(1, Ordering::Relaxed) + 1;
                feed.send_unhurried(|| Event::Calling {
                    index,
                    name: name.into(),
                    id: call_id(number),
                });
            }
            Delta::Arguments { index, text } => {
                feed.send_unhurried(|| Event::Arguments { index, text: text.into() });
            }
            Delta::Counted(_) => return,
            Delta::Reset => {
                self.calls_begun.store(0, Ordering::Relaxed);
                feed.send_unhurried(|| Event::Reset);
            }
        }
        if let Some(answer) = &self.answer
            && let Some(so_far) = lock(answer).add(delta)
        {
            feed.send_unhurried(|| Event::PartialAnswer(so_far.clone()));
        }
    }
}
