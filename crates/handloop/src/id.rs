use std::{
    hash::{BuildHasher, RandomState},
    time::SystemTime,
};

/// 128 bits that no other process will pick, in hex. The standard library seeds each
/// `RandomState` from the operating system.
pub(crate) fn unique() -> String {
    let half = || RandomState::new().hash_one((SystemTime::now(), std::process::id()));
    format!("{:016x}{:016x}", half(), half())
}
