//! What the examples share: their command line, and how they show a run.

mod flags;
mod progress;
mod terminal;

pub use flags::Flags;
pub use progress::{finish, watch};
pub use terminal::{inert, note};
