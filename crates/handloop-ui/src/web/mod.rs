//! Conversations over HTTP, whatever the protocol.

mod body;
mod chats;
mod declared;
mod log;
mod refusal;
mod request;
mod slots;
mod stream;
mod wish;

pub use body::Body;
pub use chats::{Chat, Chats};
pub(crate) use declared::Declared;
pub(crate) use log::Follower;
pub(crate) use refusal::Refusal;
pub use request::ClientData;
pub(crate) use request::{BoxError, read, take};
pub(crate) use stream::{Encoder, Sse, stream};
pub(crate) use wish::{Decision, Place, Wish};
