/// What goes wrong in here is only ever shown, so it needs no kinds.
pub(crate) type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
