/// How far loading has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The bytes done in this stage. It starts again for each file.
    pub done: u64,
    /// The bytes in all, or 0 if that is not known.
    pub total: u64,
}

/// A part of loading. Only the last is needed every time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Fetching a file from the hub.
    Downloading,
    /// Quantising the weights.
    Converting,
    /// Reading the weights into memory.
    Loading,
}
