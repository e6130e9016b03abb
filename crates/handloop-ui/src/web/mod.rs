//! Conversations over HTTP, whatever the protocol.

mod body;
mod chats;
mod declared;
mod hosts;
mod log;
mod place;
mod refusal;
mod request;
mod slots;
mod stream;
mod wish;

pub use body::Body;
pub use chats::{Chat, Chats};
pub(crate) use declared::Declared;
pub(crate) use log::Follower;
pub(crate) use place::{Place, Prompt, Redo, Tab};
pub(crate) use refusal::Refusal;
pub use request::ClientData;
pub(crate) use request::{BoxError, read, take};
pub(crate) use stream::{Encoder, Sse, stream};
pub(crate) use wish::{Decision, Wish};
