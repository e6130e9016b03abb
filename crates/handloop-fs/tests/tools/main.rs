//! The file tools, called as the loop calls them.

mod change;
mod confinement;
mod instructions;
mod list;
mod read;
mod search;
mod support;
