//! The machine by itself. Each row has what has happened, and the task that must follow.

mod orders;
mod scene;
mod tasks;
