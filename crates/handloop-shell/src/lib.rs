//! A tool that runs shell commands, for [handloop].
//!
//! There is no default between safe and unsafe: you choose [`Shell::sandboxed`] or
//! [`Shell::unconfined`] by name, and a sandbox that the kernel cannot enforce is an error, not a
//! warning. Either way a command has no input or terminal, a clean environment and a time limit,
//! and nothing that it starts outlives it. Unix only; the sandbox needs Linux.
//!
//! ```
//! use handloop::{Loop, testing::ScriptedModel};
//! use handloop_shell::{Sandbox, Shell};
//!
//! fn agent(model: ScriptedModel) -> Result<Loop, Box<dyn std::error::Error>> {
//!     let shell = Shell::sandboxed(".", Sandbox::new())?;
//!     Ok(Loop::builder(model).tool(shell).ask_before_changes().build()?)
//! }
//! ```
#![cfg(unix)]

// Layer: the tool.
mod shell;

// Layer: a command's life.
mod process;

// Layer: what a command gets, and what is kept of its output.
mod capture;
mod confinement;
#[cfg(target_os = "linux")]
mod landlock;

// Layer: plain parts.
mod environment;
mod sandbox;
mod screen;

pub use sandbox::Sandbox;
pub use shell::Shell;
