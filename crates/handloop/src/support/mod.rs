//! Small pieces that know nothing about runs.

pub(crate) mod cause;
pub(crate) mod id;
pub(crate) mod iter;
pub(crate) mod json;
pub(crate) mod name;
pub(crate) mod panic;
pub(crate) mod sync;
pub(crate) mod values;
