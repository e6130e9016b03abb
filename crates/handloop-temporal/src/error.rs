use std::fmt;

/// Why a [`Client`](crate::Client) or a [`Worker`](crate::Worker) could not do as asked.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Temporal could not be reached, or refused.
    Temporal,
    /// The journal could not be read or written.
    Journal,
    /// No run has that name.
    NotFound,
    /// Another run has that name.
    Exists,
    /// A decision names a call that is not waiting for one.
    Decision,
    /// A message or an output is too large to pass through Temporal.
    TooLarge,
    /// The run could not go on, or its workflow was terminated. Its journal is whole, and it can be
    /// [resumed](crate::Client::resume).
    Failed,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The SDK's errors keep their cause in their sources.
    pub(crate) fn temporal(error: impl std::error::Error) -> Self {
        let mut message = format!("Temporal: {error}");
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        if let Some(cause) = root.map(ToString::to_string)
            && !message.contains(&cause)
        {
            message = format!("{message}: {cause}");
        }
        Self::new(ErrorKind::Temporal, message)
    }

    /// What kind of failure it was.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<handloop::Error> for Error {
    fn from(error: handloop::Error) -> Self {
        let is_decision = error.kind() == handloop::ErrorKind::Decision;
        Self::new(
            if is_decision { ErrorKind::Decision } else { ErrorKind::Journal },
            error.to_string(),
        )
    }
}

/// This is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error: {}", self.kind, self.message)
    }
}
