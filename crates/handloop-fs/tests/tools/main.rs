//! The file tools, called as the loop calls them.

mod confinement;
mod list;
mod read;
mod search;
mod support;
