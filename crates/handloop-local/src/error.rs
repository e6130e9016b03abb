use std::path::Path;

/// What goes wrong in here is only ever shown, so it needs no kinds.
pub(crate) type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

pub(crate) fn damaged(path: &Path, why: impl ToString) -> String {
    // candle puts a backtrace after the first line.
    let why = why.to_string();
    format!(
        "{} is damaged or in a form that cannot be read ({})",
        path.display(),
        why.lines().next().unwrap_or_default()
    )
}
