//! A thinking block is bound to all that came before it, and is refused after any change there. So
//! each is stored with a fingerprint of its request, and sent back only after the same bytes.

use std::fmt;

/// The member of a thinking block's extras that holds the fingerprint.
pub(super) const BOUND_TO: &str = "handloop_bound_to";

/// FNV-1a. Fingerprints are stored, so neither this nor the bytes of a message may ever change.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fingerprint(pub(super) u64);

impl Default for Fingerprint {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Fingerprint {
    pub(super) fn then(self, bytes: impl AsRef<[u8]>) -> Self {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.as_ref().iter().copied().fold(self.0, mix))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
