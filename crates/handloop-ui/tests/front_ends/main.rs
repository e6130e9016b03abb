//! The three protocols, from outside.

mod editor;
mod official;
mod puppet;
mod stage;
mod trust;
mod web;
