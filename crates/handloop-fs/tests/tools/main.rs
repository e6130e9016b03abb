//! The file tools, called as the loop calls them.

mod change;
mod confinement;
mod forgiving;
mod given;
mod instructions;
mod list;
mod losses;
mod passages;
mod read;
mod search;
mod suggested;
mod support;
