use std::sync::Mutex;

use handloop::{AnyModel, ModelError};
use handloop_agents::ModelSpec;
use handloop_local::{LocalModel, Progress, Stage};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::note;

/// Loads the embedded model, with a progress bar on stderr.
pub(crate) async fn load(spec: ModelSpec, source: &str) -> Result<AnyModel, ModelError> {
    if cfg!(debug_assertions) {
        note("Without --release, the model is very slow.");
    }
    let size = match source {
        LocalModel::DEFAULT => " (6.2 GB, and 1.9 GB more for a quantised copy)",
        _ => "",
    };
    let first_time = format!("Downloading {source}{size}. This happens once.");
    let style = ProgressStyle::with_template(
        "{msg:12} [{bar:30}] {decimal_bytes} of {decimal_total_bytes}",
    );
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));

    let (drawn, current) = (bar.clone(), Mutex::new(None));
    let draw = move |Progress { stage, done, total, .. }| {
        if current.lock().is_ok_and(|mut current| current.replace(stage) != Some(stage)) {
            match stage {
                Stage::Downloading => drawn.suspend(|| note(&first_time)),
                Stage::Converting => {
                    drawn.suspend(|| note("Quantising the model. This happens once."))
                }
                _ => {}
            }
            drawn.set_message(format!("{stage:?}"));
        }
        drawn.set_length(total);
        drawn.set_position(done);
    };
    let model = spec.on_progress(draw).load().await;
    bar.finish_and_clear();
    model
}
