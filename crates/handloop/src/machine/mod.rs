//! All the rules of a run, with no async, clock, randomness or hash order.
//!
//! [`Machine::apply`] folds records into a state, and [`Machine::next`] names the next task. The
//! driver performs the task and records what came of it. So a run that is loaded from its records
//! goes on exactly as the one that wrote them would have.
//!
//! Start at `next.rs`. Each of the files that it draws on holds the rules about one thing.

mod attempt;
mod budget;
mod calls;
mod checking;
mod compaction;
mod conduct;
mod fold;
mod fold_calls;
mod guidance;
mod halt;
pub(crate) mod history;
mod host;
mod limits;
mod next;
mod open_calls;
mod order;
pub(crate) mod output;
mod question;
mod reading;
mod repeats;
mod review;
mod rewind;
mod rules;
mod screening;
mod setup;
mod state;
mod supplied;
mod task;
#[cfg(test)]
mod tests;
mod turn;
mod verdict;

pub(crate) use attempt::{Failure, Report};
pub use budget::Budget;
pub(crate) use budget::micros;
pub(crate) use compaction::Plan;
pub(crate) use guidance::Poll;
pub use halt::Halt;
pub(crate) use host::Decision;
pub(crate) use order::{Allowance, Order};
pub(crate) use question::{Changes, Question};
pub(crate) use reading::Offer;
pub use review::Permission;
pub(crate) use review::Review;
pub(crate) use rules::Rules;
pub(crate) use screening::screened;
pub(crate) use setup::Setup;
pub(crate) use state::{Machine, Supplied};
pub(crate) use task::{Now, Task};
pub(crate) use verdict::Judgement;
pub use verdict::Verdict;
