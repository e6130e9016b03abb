//! One string for any model, the embedded one included.

use std::fmt;

use handloop::{AnyModel, Model, ModelError, ModelErrorKind, Settings};

/// A model as a user names it: `local`, `local:PATH` or `PROVIDER:NAME`.
///
/// The first two need the feature `local`, and the last needs `providers`.
///
/// ```no_run
/// use handloop::Loop;
/// use handloop_agents::ModelSpec;
///
/// # #[tokio::main] async fn main() -> Result<(), handloop::ModelError> {
/// let spec = ModelSpec::new("local");
/// let builder = Loop::builder(spec.load().await?).settings(spec.settings());
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct ModelSpec {
    spec: String,
    base_url: Option<String>,
    #[cfg(feature = "local")]
    on_progress: std::sync::Arc<dyn Fn(handloop_local::Progress) + Send + Sync>,
}

impl ModelSpec {
    /// Nothing is checked until it is [loaded](Self::load).
    pub fn new(spec: impl Into<String>) -> Self {
        Self {
            spec: spec.into(),
            base_url: None,
            #[cfg(feature = "local")]
            on_progress: std::sync::Arc::new(|_| {}),
        }
    }

    /// Sets the provider's address, up to and including `/v1` or `/v1beta`.
    pub fn with_base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Reports how far the embedded model has been downloaded and loaded.
    #[cfg(feature = "local")]
    pub fn on_progress(
        mut self,
        report: impl Fn(handloop_local::Progress) + Send + Sync + 'static,
    ) -> Self {
        self.on_progress = std::sync::Arc::new(report);
        self
    }

    /// Whether the model runs inside this process.
    pub fn is_embedded(&self) -> bool {
        self.spec.split(':').next() == Some("local")
    }

    /// Settings that suit it. A model on your own machines gets a temperature of 0, at which small
    /// ones do best. A hosted one gets none, since several refuse it.
    pub fn settings(&self) -> Settings {
        let is_served = self.spec.starts_with("llamacpp:")
            || self.spec.starts_with("openai-chat:") && self.base_url.is_some();
        if is_served || self.is_embedded() {
            return Settings::new().with_temperature(0.0);
        }
        Settings::new()
    }

    /// Loads the model, or connects to it. The first time, `local` downloads 6.2 GB.
    ///
    /// # Errors
    /// If the string names no model that this build has, a key is missing, or the model does not load.
    pub async fn load(&self) -> Result<AnyModel, ModelError> {
        if self.is_embedded() && self.base_url.is_some() {
            return Err(mistake(
                "a base URL needs a model such as openai-chat:NAME, and not `local`",
            ));
        }
        let model = if self.is_embedded() { self.embedded().await? } else { self.hosted()? };
        model.look_up_info().await;
        Ok(model)
    }

    #[cfg(feature = "local")]
    async fn embedded(&self) -> Result<AnyModel, ModelError> {
        use handloop_local::LocalModel;
        let source = self.spec.strip_prefix("local:").unwrap_or(LocalModel::DEFAULT);
        let report = self.on_progress.clone();
        let builder =
            LocalModel::builder().source(source).on_progress(move |progress| report(progress));
        Ok(AnyModel::new(builder.load().await?))
    }

    #[cfg(not(feature = "local"))]
    async fn embedded(&self) -> Result<AnyModel, ModelError> {
        Err(mistake("the embedded model needs the feature `local` of handloop-agents"))
    }

    #[cfg(feature = "providers")]
    fn hosted(&self) -> Result<AnyModel, ModelError> {
        let mut builder = handloop_providers::Provider::builder(&self.spec);
        if let Some(url) = &self.base_url {
            builder = builder.base_url(url);
        }
        Ok(AnyModel::new(builder.build()?))
    }

    #[cfg(not(feature = "providers"))]
    fn hosted(&self) -> Result<AnyModel, ModelError> {
        Err(mistake("any model but `local` needs the feature `providers` of handloop-agents"))
    }
}

fn mistake(message: &str) -> ModelError {
    ModelError::new(ModelErrorKind::BadRequest, message)
}

/// Leaves out the address, which can hold a password.
impl fmt::Debug for ModelSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelSpec").field("spec", &self.spec).finish_non_exhaustive()
    }
}
