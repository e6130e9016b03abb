//! The checks that come with the crate.

mod grounded;
mod must_pass;

pub(crate) use grounded::Footing;
pub use grounded::Grounded;
pub use must_pass::MustPass;
