//! The embedded model. All but `real` use a tiny checkpoint of random weights, which babbles: what
//! holds for it holds whatever a model wants to write.

mod checkpoint;
mod decoding;
mod files;
mod real;
