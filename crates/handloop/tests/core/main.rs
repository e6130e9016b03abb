//! The core, through its public API.

mod answers;
mod approval;
mod budgets;
mod cancel;
mod compaction;
mod crashes;
mod delegation;
mod events;
mod faults;
mod hooks;
mod journal;
mod observations;
mod records;
mod repair;
mod replicas;
mod rescue;
mod schemas;
mod shared_cases;
mod simulation;
mod spans;
mod steering;
mod steps;
mod support;
mod tools;
