//! Checks for [handloop] that take no model's word.

// Layer: the checks.
mod checks;

// Layer: every sentence that they say to a model.
mod wording;

pub use checks::{Grounded, MustPass};
