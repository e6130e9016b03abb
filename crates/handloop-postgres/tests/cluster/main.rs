//! The journal on a real server. `.ci/cluster` starts one and runs these.
#![allow(clippy::print_stdout, reason = "the docs quote what these measure")]

mod faults;
mod relay;
mod setup;
mod store;
mod support;
