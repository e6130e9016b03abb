//! yoagent, set up as its README shows, without its compaction and limits.

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;
use work::Work;
use yoagent::{
    Agent, AgentEvent, AgentMessage, AgentTool, Content, Message, StopReason, StreamDelta,
    ToolContext, ToolError, ToolResult, Usage,
    provider::{ModelConfig, ProviderError, StreamConfig, StreamEvent, StreamProvider},
};

struct Note;

#[async_trait]
impl AgentTool for Note {
    fn name(&self) -> &str {
        work::TOOL
    }

    fn label(&self) -> &str {
        work::TOOL
    }

    fn description(&self) -> &str {
        work::DESCRIPTION
    }

    fn parameters_schema(&self) -> Value {
        serde_json::from_str(work::SCHEMA).unwrap()
    }

    async fn execute(&self, args: Value, _: ToolContext) -> Result<ToolResult, ToolError> {
        let text = work::note(args["step"].as_u64().unwrap(), args["text"].as_str().unwrap());
        Ok(ToolResult { content: vec![Content::Text { text }], details: Value::Null })
    }
}

struct InProcess(Work);

#[async_trait]
impl StreamProvider for InProcess {
    async fn stream(
        &self,
        request: StreamConfig,
        _: UnboundedSender<StreamEvent>,
        _: CancellationToken,
    ) -> Result<Message, ProviderError> {
        let (content, reason) = match request.messages.len() / 2 + 1 {
            step if step < self.0.steps => {
                let arguments = json!({"step": step, "text": self.0.text()});
                (
                    Content::tool_call(format!("call_{step}"), work::TOOL, arguments),
                    StopReason::ToolUse,
                )
            }
            _ => (Content::Text { text: work::WORD.repeat(self.0.words) }, StopReason::Stop),
        };
        Ok(Message::assistant(vec![content], reason, "script", "script", Usage::default()))
    }
}

#[tokio::main]
async fn main() {
    let (work, url) = Work::from_arguments();
    work.perform(|| run(work, url.clone())).await;
}

/// An agent holds its conversation, so each run has its own.
async fn run(work: Work, url: Option<String>) -> (usize, usize) {
    let agent = match &url {
        Some(url) => Agent::from_config(ModelConfig::local(url, "script")),
        None => Agent::from_provider(InProcess(work), ModelConfig::mock()),
    };
    let agent = agent.with_api_key("dummy").with_system_prompt(work::INSTRUCTIONS);
    let mut agent = agent.with_tools(vec![Box::new(Note)]).without_context_management();
    let (mut events, mut shown) = (agent.prompt(work::PROMPT).await, 0);
    while let Some(event) = events.recv().await {
        if let AgentEvent::MessageUpdate { delta: StreamDelta::Text { delta }, .. } = event {
            shown += delta.len();
        }
    }
    agent.finish().await;
    let Some(AgentMessage::Llm(Message::Assistant { content, .. })) = agent.messages().last()
    else {
        panic!("there is no answer");
    };
    let [Content::Text { text }] = &content[..] else { panic!("the answer is {content:?}") };
    (text.len(), if url.is_some() { shown } else { text.len() })
}
