//! What both ranked searches stand on: a question's words, and what each is worth.

pub(crate) mod english;
pub(crate) mod query;
pub(crate) mod weights;
