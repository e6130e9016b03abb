//! The crate, through its public API.

mod grounded;
mod must_pass;
mod support;
