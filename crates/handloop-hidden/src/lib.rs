//! The files that handloop's file tools and sandbox keep from a model.
//!
//! It is a crate of its own so that both go by one list, and neither depends on the other. A file
//! that one hid and the other showed would not be hidden at all.

// Layer: the list, and its form for one folder.
mod hidden;
mod matcher;

pub use hidden::Hidden;
pub use matcher::Matcher;
