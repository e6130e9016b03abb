use std::{error::Error, fmt};

use serde_json::Value;

use super::form::Form;
use crate::{
    message::Media,
    support::{
        cause::{BoxError, with_sources},
        json,
    },
    wording,
};

/// A tool's failure. The model reads its message and the run goes on, unless it is
/// [fatal](Self::fatal).
///
/// `?` turns any error into one, with the error and its sources as the message. That is why it
/// does not implement `Error` itself; [`into_error`](Self::into_error) gives something that does.
///
/// ```
/// use handloop::{OrTell, ToolError};
///
/// fn floor(text: &str) -> Result<u8, ToolError> {
///     let floor = text.parse().or_tell("Give the floor as a number, such as 3.")?;
///     if floor > 9 {
///         return Err(ToolError::new("There are only 9 floors. Ask for one of those."));
///     }
///     Ok(floor)
/// }
///
/// assert_eq!(floor("top").unwrap_err().message(), "Give the floor as a number, such as 3.");
/// ```
#[derive(Debug)]
pub struct ToolError {
    message: String,
    media: Vec<Media>,
    data: Option<Box<Value>>,
    cause: Option<BoxError>,
    fatal: bool,
    pub(crate) suspends: bool,
    form: Option<Box<Form>>,
}

impl ToolError {
    /// A failure in your own words. Say what went wrong and what to do next.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            media: Vec::new(),
            data: None,
            cause: None,
            fatal: false,
            suspends: false,
            form: None,
        }
    }

    /// A failure that ends the run. `cause` reaches the caller of the loop, and never the model,
    /// a record or a span.
    pub fn fatal(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { cause: Some(cause.into()), fatal: true, ..Self::new(wording::FATAL) }
    }

    /// Adds an image or a document for the model, such as a screenshot of what went wrong.
    #[must_use]
    pub fn with_media(mut self, media: Media) -> Self {
        self.media.push(media);
        self
    }

    /// Attaches data for the host, as [an output](crate::ToolOutput::with_data) does. A fatal error's
    /// data and media are not recorded.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.data = Some(Box::new(json::storable(data)));
        self
    }

    pub(super) fn suspension(form: Option<Form>) -> Self {
        Self { suspends: true, form: form.map(Box::new), ..Self::new(wording::CANNOT_WAIT) }
    }

    /// What the model reads.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The images and documents for the model.
    pub fn media(&self) -> &[Media] {
        &self.media
    }

    /// The data for the host.
    pub fn data(&self) -> Option<&Value> {
        self.data.as_deref()
    }

    /// What the tool [asks](crate::CallContext::ask) a person, if that is why it stopped.
    pub fn form(&self) -> Option<&Form> {
        self.form.as_deref()
    }

    /// Whether it ends the run.
    pub fn is_fatal(&self) -> bool {
        self.fatal
    }

    /// The error that caused it, or else its message as an error.
    pub fn into_error(self) -> Box<dyn Error + Send + Sync> {
        self.cause.unwrap_or_else(|| self.message.into())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        let cause = error.into();
        let message = with_sources(&*cause);
        Self { cause: Some(cause), ..Self::new(message) }
    }
}

impl From<ToolError> for Box<dyn Error> {
    fn from(error: ToolError) -> Self {
        error.into_error()
    }
}

/// Turns an `Err` or a `None` into a [`ToolError`].
pub trait OrTell<T>: sealed::Sealed {
    /// Tells the model `message`, in place of the error's own words.
    ///
    /// # Errors
    /// On `Err` or `None`. An error that was fatal stays so.
    fn or_tell(self, message: impl Into<String>) -> Result<T, ToolError>;

    /// Ends the run. See [`ToolError::fatal`].
    ///
    /// # Errors
    /// On `Err` or `None`.
    fn or_fatal(self) -> Result<T, ToolError>;
}

impl<T, E: Into<ToolError>> OrTell<T> for Result<T, E> {
    fn or_tell(self, message: impl Into<String>) -> Result<T, ToolError> {
        self.map_err(|error| ToolError { message: message.into(), ..error.into() })
    }

    fn or_fatal(self) -> Result<T, ToolError> {
        self.map_err(|error| ToolError::fatal(error.into().into_error()))
    }
}

impl<T> OrTell<T> for Option<T> {
    fn or_tell(self, message: impl Into<String>) -> Result<T, ToolError> {
        self.ok_or_else(|| ToolError::new(message))
    }

    #[track_caller]
    fn or_fatal(self) -> Result<T, ToolError> {
        let place = std::panic::Location::caller();
        self.ok_or_else(|| ToolError::fatal(format!("a value was missing at {place}")))
    }
}

mod sealed {
    pub trait Sealed {}
    impl<T, E> Sealed for Result<T, E> {}
    impl<T> Sealed for Option<T> {}
}
