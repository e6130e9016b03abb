//! A model behind an API: fits each request to it, and mends what its server would break a run with.

use std::{
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
};

use handloop::{
    Deltas, Finish, Model, ModelError, ModelErrorKind, ModelInfo, Request, Response, async_trait,
};
use serde_json::{Map, Value};

use crate::{
    attachments::Attachments,
    catalog::{Capability, Note},
    fit::Fitted,
    ollama, overflow,
    protocol::CONTINUATION,
    sender::Sender,
    size,
    stale::Stale,
    target::{Quirk, Target},
};

/// A reply that is still unfinished after this many requests counts as cut off.
const MAX_PIECES: usize = 8;
/// A server that has not answered a question about its model this often never will.
const MAX_LOOK_UPS: u32 = 3;

/// A model behind an HTTP API. It streams, and retries what may pass.
///
/// Clones share their connections and [rate limit](crate::RateLimit). Keys never appear in its `Debug` text, errors or spans.
///
/// ```
/// use handloop::{Loop, Model};
///
/// let model = handloop_providers::model("ollama:qwen3:8b")?;
/// assert_eq!(model.info().name(), "qwen3:8b");
/// let agent = Loop::builder(model).build()?;
/// # Ok::<(), handloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Provider(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) sender: Sender,
    pub(crate) target: Arc<Target>,
    /// The target without what its server has refused. Providers have limits that they do not publish, as on strict schemas.
    pub(crate) accepted: Mutex<Arc<Target>>,
    pub(crate) info: ModelInfo,
    pub(crate) ollama_window: ollama::Window,
    /// What the server said of the model's size, once it has been asked.
    pub(crate) parameters: OnceLock<Option<u64>>,
    pub(crate) look_ups: AtomicU32,
}

#[async_trait]
impl Model for Provider {
    async fn respond(
        &self,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let inner = &*self.0;
        let mut attachments = Attachments::new(&inner.target, request);
        let mut stale = Stale::new(&inner.target.origin, request);
        let accepted = inner.accepted().clone();
        let mut target = accepted.clone();
        loop {
            let (fitted, messages) =
                (Fitted::new(request, &target.facts), stale.left_out_of(attachments.messages()));
            let error = match inner
                .guarded(&target, fitted.apply(request).with_messages(&messages), deltas)
                .await
            {
                Ok(response) => {
                    attachments.convict();
                    stale.convict();
                    if !Arc::ptr_eq(&target, &accepted) {
                        *inner.accepted() = target;
                    }
                    return Ok(response);
                }
                Err(error) => error,
            };
            if target.gives_summaries && refuses_summary(&error) {
                target = Arc::new(target.with(|target| target.gives_summaries = false));
            } else if target.facts.has(Note::Strict) && refuses_schema(&error) {
                target = Arc::new(
                    target.with(|target| target.facts.set(Capability::StrictTools, false)),
                );
            } else if !stale.suspect(&error, request.messages()) && !attachments.suspect(&error) {
                return Err(overflow::judged(error, request, &target.facts));
            } else {
                deltas.reset();
            }
        }
    }

    fn info(&self) -> ModelInfo {
        let mut info = self.0.info.clone();
        if let Some(Some(count)) = self.0.parameters.get() {
            info = info.with_parameters(*count);
        }
        match self.0.ollama_window.known() {
            Some(loaded) if info.context_window().is_none_or(|given| given > loaded) => {
                info.with_context_window(loaded)
            }
            _ => info,
        }
    }

    async fn look_up_info(&self) {
        let Inner { sender, target, parameters, look_ups, .. } = &*self.0;
        if size::is_told(target)
            && parameters.get().is_none()
            && look_ups.fetch_add(1, Ordering::Relaxed) < MAX_LOOK_UPS
            && let Some(count) = size::ask(sender, target).await
        {
            parameters.get_or_init(|| count);
        }
    }
}

impl Inner {
    fn accepted(&self) -> MutexGuard<'_, Arc<Target>> {
        self.accepted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Refuses a response to a prompt that the server may have cut.
    async fn guarded(
        &self,
        target: &Target,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let risky = if self.target.has(Quirk::Ollama) { ollama::risky_size(request) } else { None };
        match risky {
            // Unboxed, its large future would be part of every other request's.
            Some(size) => Box::pin(self.guarded_for_ollama(size, target, request, deltas)).await,
            None => self.whole(target, request, deltas).await,
        }
    }

    async fn guarded_for_ollama(
        &self,
        size: ollama::Size,
        target: &Target,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let Sender { transport, headers, .. } = &self.sender;
        let guard = ollama::Guard {
            window: &self.ollama_window,
            transport,
            headers,
            model: &self.target.model,
            request,
            size,
        };
        guard.before().await?;
        let response = self.whole(target, request, deltas).await?;
        guard.after(response.usage()).await.inspect_err(|_| deltas.reset())?;
        Ok(response)
    }

    /// Joins a reply that the server gives in several pieces, each for a request of its own.
    async fn whole(
        &self,
        target: &Target,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let mut response = self.priced(self.sender.send(target, request, deltas).await?);
        for pieces in 1.. {
            let Some((last, so_far)) = response.message().parts().split_last() else { break };
            let Some(fields) = last.extras(CONTINUATION) else { break };
            let (so_far, mut usage) = (so_far.to_vec(), response.usage());
            if pieces == MAX_PIECES {
                return Ok(response.with_parts(so_far).with_finish(Finish::Truncated));
            }
            // Unboxed, its large future would be part of every other request's.
            let next = Box::pin(self.next_piece(fields, target, request, deltas)).await?;
            usage += next.usage();
            // Each piece costs, but the loop takes the input for the size of the conversation.
            (usage.input, usage.cached_input) = (next.usage().input, next.usage().cached_input);
            let parts = [&so_far, next.message().parts()].concat();
            response = next.with_parts(parts).with_usage(usage);
        }
        Ok(response)
    }

    /// Sends the request again, with the fields that the server gave for going on.
    async fn next_piece(
        &self,
        fields: &str,
        target: &Target,
        request: Request<'_>,
        deltas: Deltas<'_>,
    ) -> Result<Response, ModelError> {
        let fields: Map<String, Value> = serde_json::from_str(fields).unwrap_or_default();
        let target = target.with(|target| target.extra_fields.extend(fields));
        Ok(self.priced(self.sender.send(&target, request, deltas).await?))
    }

    fn priced(&self, response: Response) -> Response {
        let usage = response.usage();
        match self.target.facts.prices.as_ref().and_then(|prices| prices.of(usage)) {
            Some(cost) if usage.cost().is_none() => response.with_usage(usage.with_cost(cost)),
            _ => response,
        }
    }
}

fn refuses_summary(error: &ModelError) -> bool {
    let says = |word| error.message().contains(word);
    error.kind() == ModelErrorKind::BadRequest && says("reasoning") && says("summar")
}

/// Such an error names the field or the grammar that is made of it.
fn refuses_schema(error: &ModelError) -> bool {
    let said = error.message().to_lowercase();
    error.kind() == ModelErrorKind::BadRequest
        && ["strict", "schema", "grammar", "validated"].iter().any(|field| said.contains(field))
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("provider", &self.0.sender.preset.name)
            .field("model", &self.0.target.model)
            .field("url", &self.0.sender.transport.address.to_string())
            .finish_non_exhaustive()
    }
}
