use crate::{
    model::{ModelInfo, Request, ToolChoice},
    tool::Toolbox,
};

/// What the model was offered, and when.
pub(crate) struct Offer<'a> {
    pub(crate) tools: &'a Toolbox,
    pub(crate) choice: &'a ToolChoice,
    pub(crate) model: &'a ModelInfo,
    /// The request that it answered. There is none for the calls of the host, which are not doubted.
    pub(crate) shown: Option<Request<'a>>,
    pub(crate) asked_at_us: u64,
}
