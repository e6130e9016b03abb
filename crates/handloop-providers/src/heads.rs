//! What a request's body has before its messages: the settings, tools and instructions. All the steps
//! and runs of an agent have the same, so it is encoded once.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use bytes::Bytes;
use handloop::{HostedTool, Request, Settings, ToolChoice, ToolDefinition};
use serde::Serialize;

/// Enough for a few agents that share a provider.
const KEPT: usize = 8;

/// The latest heads that were written for one target. Each lasts only as long as a run that sent it, since
/// instructions can be one user's.
pub(crate) struct Heads(Option<Mutex<VecDeque<Weak<Head>>>>);

/// The head that a run sent last.
#[derive(Default)]
struct Latest(Mutex<Option<Arc<Head>>>);

/// It has all that a [`Request`] has, other than the messages.
struct Head {
    key: u64,
    instructions: String,
    tools: Vec<ToolDefinition>,
    deferred_tools: Vec<ToolDefinition>,
    hosted_tools: Vec<HostedTool>,
    answer_tool: Option<ToolDefinition>,
    tool_choice: ToolChoice,
    settings: Settings,
    json: Bytes,
}

impl Heads {
    pub(crate) fn new() -> Self {
        Self(Some(Mutex::default()))
    }

    /// The JSON that `write` gives. It gets the request without its messages, and may depend only on that and `key`.
    pub(crate) fn get<'a>(
        &self,
        request: Request<'a>,
        key: u64,
        write: impl FnOnce(Request<'a>) -> Bytes,
    ) -> Bytes {
        let request = request.with_messages(&[]);
        let Some(heads) = &self.0 else { return write(request) };
        // Two schemas can be equal and yet differ in their order, which the model would follow.
        if request.settings().output_schema.is_some() {
            return write(request);
        }
        let lock = || heads.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().iter().filter_map(Weak::upgrade).find(|head| head.is_for(request, key));
        let head = known.unwrap_or_else(|| {
            let head = Arc::new(Head::new(request, key, write(request)));
            let mut heads = lock();
            heads.retain(|head| head.strong_count() > 0);
            heads.truncate(KEPT - 1);
            heads.push_front(Arc::downgrade(&head));
            head
        });
        let json = head.json.clone();
        *request.scratch::<Latest>().0.lock().unwrap_or_else(PoisonError::into_inner) = Some(head);
        json
    }
}

/// A target is cloned only in order to change it, perhaps more than once. So a clone writes each head anew.
impl Clone for Heads {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl fmt::Debug for Heads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heads").finish_non_exhaustive()
    }
}

impl Head {
    fn new(request: Request<'_>, key: u64, json: Bytes) -> Self {
        Self {
            key,
            instructions: request.instructions().into(),
            tools: request.tools().into(),
            deferred_tools: request.deferred_tools().into(),
            hosted_tools: request.hosted_tools().into(),
            answer_tool: request.answer_tool().cloned(),
            tool_choice: request.tool_choice().clone(),
            settings: request.settings().clone(),
            json,
        }
    }

    fn is_for(&self, request: Request<'_>, key: u64) -> bool {
        self.key == key
            && self.instructions == request.instructions()
            && self.tools == request.tools()
            && self.deferred_tools == request.deferred_tools()
            && self.hosted_tools == request.hosted_tools()
            && self.answer_tool.as_ref() == request.answer_tool()
            && self.tool_choice == *request.tool_choice()
            && self.settings == *request.settings()
    }
}

/// A head's JSON. Its last field must be the list that the messages go on with.
pub(crate) fn encode(head: &impl Serialize) -> Bytes {
    // It fails only for a map whose keys are not strings, and we have none.
    serde_json::to_vec(head).unwrap_or_default().into()
}
