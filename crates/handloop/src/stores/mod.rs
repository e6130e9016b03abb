//! The journals that come with the crate.

mod file;
mod lines;
mod locked;
mod memory;
mod tip;

pub use file::FileJournal;
pub use memory::MemoryJournal;
