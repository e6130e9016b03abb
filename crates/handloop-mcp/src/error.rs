/// Why a server could not be reached or run. A call that fails gives a tool's result instead.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The connection or the server is set up wrongly.
    Config,
    /// The other side could not be started or reached, failed, or was too slow.
    Connection,
    /// Signing in to the server failed.
    SignIn,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        // It can quote a server, and is likely to be printed.
        let mut inert = String::new();
        for c in message.to_string().chars() {
            if matches!(c, '"' | '\'' | '\\') {
                inert.push(c)
            } else {
                inert.extend(c.escape_debug())
            }
        }
        Self { kind, message: inert }
    }

    /// What kind of failure it was.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
