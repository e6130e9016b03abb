//! What a request's body has before its messages: the settings, tools and instructions. All the steps
//! and runs of an agent have the same, so it is encoded once.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use bytes::Bytes;
use handloop::{HostedTool, Request, Settings, ToolChoice, ToolDefinition};
use serde::Serialize;
use serde_json::Value;

/// Enough for a few agents that share a provider.
const KEPT: usize = 8;

/// The latest heads that were written for one target. Each lasts only as long as a run that sent it, since
/// instructions can be one user's.
#[derive(Default)]
pub(crate) struct Heads(Arc<Recent>);

type Recent = Mutex<VecDeque<Weak<Head>>>;

/// The head that a run sent last. The run finds it here even when many others have been written since.
#[derive(Default)]
struct Latest(Mutex<Option<Arc<Head>>>);

/// It has all that a [`Request`] has, other than the messages.
struct Head {
    /// A run can use several targets, and each writes its own.
    owner: Weak<Recent>,
    key: u64,
    instructions: String,
    tools: Vec<ToolDefinition>,
    deferred_tools: Vec<ToolDefinition>,
    hosted_tools: Vec<HostedTool>,
    answer_tool: Option<ToolDefinition>,
    tool_choice: ToolChoice,
    settings: Settings,
    /// Two schemas can be equal as values and yet differ in their order, which the model would follow.
    output_schema: Option<String>,
    json: Bytes,
}

impl Heads {
    /// The JSON that `write` gives. It gets the request without its messages, and may depend only on that and `key`.
    pub(crate) fn get<'a>(
        &self,
        request: Request<'a>,
        key: u64,
        write: impl FnOnce(Request<'a>) -> Bytes,
    ) -> Bytes {
        let request = request.with_messages(&[]);
        let schema = request.settings().output_schema.as_ref().map(Value::to_string);
        let is_same = |head: &Arc<Head>| {
            head.owner.as_ptr() == Arc::as_ptr(&self.0)
                && head.key == key
                && head.output_schema == schema
                && head.is_for(request)
        };
        let latest = request.scratch::<Latest>();
        let mut latest = latest.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = latest
            .take()
            .filter(is_same)
            .or_else(|| self.recent().iter().filter_map(Weak::upgrade).find(is_same));
        let head = known.unwrap_or_else(|| self.add(request, key, schema, write(request)));
        latest.insert(head).json.clone()
    }

    fn add(
        &self,
        request: Request<'_>,
        key: u64,
        output_schema: Option<String>,
        json: Bytes,
    ) -> Arc<Head> {
        let head = Arc::new(Head {
            owner: Arc::downgrade(&self.0),
            key,
            instructions: request.instructions().into(),
            tools: request.tools().into(),
            deferred_tools: request.deferred_tools().into(),
            hosted_tools: request.hosted_tools().into(),
            answer_tool: request.answer_tool().cloned(),
            tool_choice: request.tool_choice().clone(),
            settings: request.settings().clone(),
            output_schema,
            json,
        });
        let mut recent = self.recent();
        recent.retain(|head| head.strong_count() > 0);
        recent.truncate(KEPT - 1);
        recent.push_front(Arc::downgrade(&head));
        head
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Weak<Head>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Heads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heads").finish_non_exhaustive()
    }
}

impl Head {
    fn is_for(&self, request: Request<'_>) -> bool {
        self.instructions == request.instructions()
            && self.tools == request.tools()
            && self.deferred_tools == request.deferred_tools()
            && self.hosted_tools == request.hosted_tools()
            && self.answer_tool.as_ref() == request.answer_tool()
            && self.tool_choice == *request.tool_choice()
            && self.settings == *request.settings()
    }
}

/// The JSON of a head, or of a part of one.
pub(crate) fn encode(head: &impl Serialize) -> Bytes {
    // It fails only for a map whose keys are not strings, and we have none.
    serde_json::to_vec(head).unwrap_or_default().into()
}
