//! The checks that come with the crate.

mod grounded;
mod must_pass;

pub use grounded::Grounded;
pub use must_pass::MustPass;
