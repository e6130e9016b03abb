//! Watching a run. Watchers cannot slow it down or change it; that is what hooks are for.

use std::{
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use futures::Stream;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{Delta, Hold, Message, Notice, Outcome, Reply, ToolCall, ToolResult, sync::lock};

/// Progress is the one event that a tool can send without limit, so a slow watcher's is dropped.
const MAX_PROGRESS_BACKLOG: usize = 1 << 20;

/// Something that is happening in a run. It serialises as an object with a `type`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The model is being asked.
    #[non_exhaustive]
    StepStarted {
        /// The step's number in its turn, from 1.
        number: u32,
    },
    /// More of the model's text.
    Text(String),
    /// More of its reasoning.
    Reasoning(String),
    /// It has begun to write a call to this tool.
    Calling(String),
    /// More of a call's arguments.
    Arguments(String),
    /// The request is being tried again: discard the step's text, reasoning and arguments so far.
    Reset,
    /// The model's whole reply. Where it differs from the pieces, this is the truth.
    Replied(Arc<Reply>),
    /// The loop told the model something.
    Noticed(Notice),
    /// A message from a [`RunHandle`](crate::RunHandle) joined the history.
    Delivered(Message),
    /// A call waits for the host.
    #[non_exhaustive]
    CallHeld {
        /// The call.
        call: ToolCall,
        /// What it waits for.
        hold: Hold,
    },
    /// A tool is starting.
    CallStarted(ToolCall),
    /// A running tool [reported](crate::Context::progress) something.
    #[non_exhaustive]
    Progress {
        /// The call's id.
        call_id: String,
        /// What it reported.
        text: String,
    },
    /// A call has its result. Every call gets one, whether or not it started.
    #[non_exhaustive]
    CallFinished {
        /// The call.
        call: ToolCall,
        /// What the model is told.
        result: ToolResult,
        /// What the tool attached for the host.
        data: Option<Value>,
    },
    /// The history was made smaller.
    #[non_exhaustive]
    Compacted {
        /// About how large the next request would have been.
        before_tokens: u64,
        /// About how large it is now.
        after_tokens: u64,
    },
    /// Something happened in a sub-agent.
    #[non_exhaustive]
    Nested {
        /// The id of the call that it serves.
        call_id: String,
        /// What happened.
        event: Box<Event>,
    },
    /// The loop stopped or paused. This is the last event, unless an error comes first.
    Stopped(Outcome),
}

impl Event {
    fn backlog(&self) -> usize {
        match self {
            Self::Progress { text, .. } => size_of::<Self>() + text.len(),
            Self::Nested { event, .. } => event.backlog(),
            _ => 0,
        }
    }
}

impl From<Delta<'_>> for Event {
    fn from(delta: Delta<'_>) -> Self {
        match delta {
            Delta::Text(text) => Self::Text(text.into()),
            Delta::Reasoning(text) => Self::Reasoning(text.into()),
            Delta::Call(name) => Self::Calling(name.into()),
            Delta::Arguments(text) => Self::Arguments(text.into()),
            Delta::Reset => Self::Reset,
        }
    }
}

/// A run's [`Event`]s, as a `Stream`. It ends when the loop next stops, pauses or fails, or when
/// the run is dropped. See [`Run::events`](crate::Run::events).
#[derive(Debug)]
pub struct Events {
    receiver: mpsc::UnboundedReceiver<Event>,
    backlog: Arc<AtomicUsize>,
}

impl Events {
    /// Waits for the next event. This is `StreamExt::next` without the import, and is cancel safe.
    pub async fn next(&mut self) -> Option<Event> {
        std::future::poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let event = ready!(self.receiver.poll_recv(cx));
        self.backlog.fetch_sub(event.as_ref().map_or(0, Event::backlog), Relaxed);
        Poll::Ready(event)
    }
}

/// The sending end of all of a run's [`Events`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Feed(Arc<Mutex<Vec<Watcher>>>);

#[derive(Debug)]
struct Watcher {
    sender: mpsc::UnboundedSender<Event>,
    backlog: Arc<AtomicUsize>,
}

impl Feed {
    pub(crate) fn subscribe(&self) -> Events {
        let (sender, receiver) = mpsc::unbounded_channel();
        let backlog = Arc::<AtomicUsize>::default();
        lock(&self.0).push(Watcher { sender, backlog: backlog.clone() });
        Events { receiver, backlog }
    }

    pub(crate) fn is_watched(&self) -> bool {
        !lock(&self.0).is_empty()
    }

    /// Makes the event once for each watcher, so it costs nothing without one.
    pub(crate) fn send(&self, make: impl Fn() -> Event) {
        lock(&self.0).retain(|watcher| {
            let event = make();
            let backlog = event.backlog();
            if backlog > 0 && watcher.backlog.load(Relaxed) > MAX_PROGRESS_BACKLOG {
                return true;
            }
            watcher.backlog.fetch_add(backlog, Relaxed);
            watcher.sender.send(event).is_ok()
        });
    }

    pub(crate) fn progress(&self, call_id: &str, text: &str) {
        self.send(|| Event::Progress { call_id: call_id.into(), text: text.into() });
    }

    pub(crate) fn close(&self) {
        lock(&self.0).clear();
    }
}
