//! What the machine decides in each phase of a turn, and what the records of that phase do to it.
//!
//! ```text
//! looking ──▶ asking ──▶ checking ──▶ ended
//!   ▲ │        ▲ │        ▲ │
//!   │ ▼        │ ▼        │ ▼
//!   ────────── calling ──────
//! ```
//!
//! An answer that is sent back leads to asking again, and a tool that ends the run leads to checking.

mod asking;
mod calling;
mod checking;
mod ended;
mod looking;
