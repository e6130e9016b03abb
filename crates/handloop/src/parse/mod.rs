//! Reads what sloppy models write, as functions of text and schemas. It knows nothing of runs, and
//! all of it takes linear time.

mod answer;
pub(crate) mod arguments;
mod coerce;
mod cursor;
pub(crate) mod guesses;
mod lenient;
pub(crate) mod markup;
mod node;
mod partial;
mod runaway;
mod schemas;
mod strings;
mod tag;
mod unwrap;

pub(crate) use answer::{AnswerType, wrapped};
pub(crate) use coerce::coerce;
pub(crate) use node::Fault;
pub(crate) use partial::Filling;
pub(crate) use runaway::{Runaways, Watch};
