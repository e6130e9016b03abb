//! What a request's body has before its messages: the settings, tools and instructions. All the steps
//! and runs of an agent have the same, so it is encoded once.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use bytes::Bytes;
use handloop::{HostedTool, Request, Settings, ToolChoice, ToolDefinition};
use serde::Serialize;

/// Enough for a few agents that share a provider.
const KEPT: usize = 8;

/// The latest heads that were written for one target.
#[derive(Debug)]
pub(crate) struct Heads(Option<Mutex<VecDeque<Head>>>);

#[derive(Debug)]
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
        let lock = || heads.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(head) = lock().iter().find(|head| head.is_for(request, key)) {
            return head.json.clone();
        }
        let json = write(request);
        let mut heads = lock();
        heads.truncate(KEPT - 1);
        heads.push_front(Head::new(request, key, json.clone()));
        json
    }
}

/// A target is cloned only in order to change it, so its clone keeps no heads.
impl Clone for Heads {
    fn clone(&self) -> Self {
        Self(None)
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
