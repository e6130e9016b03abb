//! The file tools, called as the loop calls them.

mod change;
#[cfg(unix)]
mod checkpoints;
mod confinement;
mod faults;
mod find_tools;
mod forgiving;
mod given;
mod instructions;
mod languages;
mod list;
mod losses;
mod notebooks;
mod passages;
mod read;
mod search;
#[cfg(feature = "skills")]
mod skills;
mod suggested;
mod support;
mod undoing;
