use handloop::{Deltas, Model, ModelError, ModelErrorKind, Request, Response, async_trait};

/// The model of a loop that takes no steps, and only checks or runs tools.
pub(crate) struct NoModel;

#[async_trait]
impl Model for NoModel {
    async fn respond(&self, _: Request<'_>, _: Deltas<'_>) -> Result<Response, ModelError> {
        Err(ModelError::new(ModelErrorKind::BadRequest, "this loop has no model"))
    }
}
