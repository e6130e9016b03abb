use std::{error::Error as StdError, fmt};

use serde::Serialize;

use crate::{
    ModelError, Run,
    cause::{BoxError, with_sources},
};

/// Why a loop could not be built, or a run could not go on.
///
/// What a model gets wrong is never one of these. It is told, and the run ends in an
/// [`Outcome`](crate::Outcome).
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    source: Option<BoxError>,
    model: Option<ModelError>,
    run: Option<Run>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The loop is set up wrongly, or a hook asked for something impossible.
    Config,
    /// The model gave no response. Running again sends the same request.
    Model,
    /// A tool failed fatally. Its cause is the error's `source()`.
    Tool,
    /// Messages or records do not make a valid run.
    History,
    /// The journal could not be read or written. Nothing unrecorded was started.
    Journal,
    /// Another writer has taken over the run. Open it again to see how it stands.
    Conflict,
    /// A decision names a call that is not waiting for one.
    Decision,
    /// The run has no answer of the type asked for.
    Answer,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            source: None,
            model: None,
            run: None,
        }))
    }

    pub(crate) fn caused_by(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(source.into());
        self
    }

    pub(crate) fn with_run(mut self, run: Run) -> Self {
        self.0.run = Some(run);
        self
    }

    /// What kind of failure it was.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The model's own error, if the kind is [`Model`](ErrorKind::Model).
    pub fn model_error(&self) -> Option<&ModelError> {
        self.0.model.as_ref()
    }

    /// The run so far, if the error came from [`Loop::prompt`](crate::Loop::prompt). The loop's
    /// other methods only borrow the run, so you still have it.
    pub fn into_run(self) -> Option<Run> {
        self.0.run
    }
}

impl From<ModelError> for Error {
    fn from(cause: ModelError) -> Self {
        let mut error = Self::new(ErrorKind::Model, cause.to_string());
        error.0.model = Some(cause);
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// This is what `main` and `unwrap` print, so it gives the causes and leaves out the run.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error: {}", self.0.kind, with_sources(self))
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
