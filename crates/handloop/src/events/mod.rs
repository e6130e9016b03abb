//! Watching a run. Watchers cannot slow it down or change it; that is what hooks are for.

mod event;
mod feed;
mod live;
mod telling;

pub use event::Event;
pub use feed::Events;
pub(crate) use feed::Feed;
pub(crate) use live::Live;
pub(crate) use telling::{events_of, without_unchecked_words};
